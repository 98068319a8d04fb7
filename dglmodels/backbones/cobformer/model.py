from __future__ import annotations

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dglmodels.backbones.base import Backbone
from dglmodels.backbones.cobformer.partition import Partition
from dglmodels.backbones.gcn.model import GCN
from dglmodels.backbones.layered import StackConfig
from dglmodels.kernels.optimizer import PerMember
from dglmodels.nn.features import Features
from dglmodels.nn.graph import Graph
from dglmodels.nn.layers import Dropout, LayerNorm, Linear
from dglmodels.nn.runtime import Runtime
from dglmodels.training.problem import View


class Attention(nn.Module):
    """A transformer layer within each group of h [M, groups, size, F]."""

    def __init__(self, runtime: Runtime, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm, self.inner_norm = LayerNorm(runtime, width), LayerNorm(runtime, width)
        self.project, self.merge = Linear(runtime, width, 3 * width), Linear(runtime, width, width)
        self.expand, self.contract = Linear(runtime, width, width), Linear(runtime, width, width)

    def forward(self, h: Tensor, filled: Tensor | None = None) -> Tensor:
        """`filled` [groups, size] says which places are no padding."""
        members, groups, size, _ = h.shape
        flat = h.flatten(1, 2)
        projected = self.project(self.norm(flat)).float().view(members * groups, size, 3, self.heads, -1)
        query, key, value = projected.permute(2, 0, 3, 1, 4)
        mask = None if filled is None else filled.repeat(members, 1)[:, None, None]
        attended = F.scaled_dot_product_attention(query, key, value, mask)
        flat = flat + self.merge(attended.transpose(1, 2).reshape(flat.shape))
        outputs: Tensor = flat + self.contract(self.expand(self.inner_norm(flat)).relu())
        return outputs.view(h.shape)


class CoBFormer(Backbone):
    """A GCN beside a transformer, which attends within each part P and then between the parts' means:

        G = Attention within each P of MLP(X)
        C = Attention over all P of mean_{i in P} G_i
        H_i = G_i + ReLU([G_i; C_P] W)

    The output is the mean of ReLU(GCN(X)) and ReLU(H W'), so a linear classifier averages the two branches' logits.
    """

    def __init__(
        self,
        runtime: Runtime,
        inputs: int,
        outputs: int,
        *,
        width: int,
        layers: int,
        dropout: PerMember,
        heads: int,
        parts: int,
        label_share: float,
        sharpness: float,
    ) -> None:
        super().__init__(runtime, hops=None)
        self.local = GCN(runtime, inputs, outputs, stack=StackConfig(width=width, layers=layers, dropout=dropout))
        self.first, self.second = Linear(runtime, inputs, width), Linear(runtime, width, width)
        self.within, self.between = Attention(runtime, width, heads), Attention(runtime, width, heads)
        self.fuse, self.last = Linear(runtime, 2 * width, width), Linear(runtime, width, outputs)
        self.drop = Dropout(runtime, dropout)
        self._parts, self._label_share, self._sharpness = parts, label_share, sharpness
        self._partitions: WeakKeyDictionary[Graph, Partition] = WeakKeyDictionary()

    def branches(self, graph: Any, x: Features) -> tuple[Tensor, Tensor]:
        """The outputs [M, N, outputs] of the GCN and of the transformer."""
        if graph not in self._partitions:
            self._partitions[graph] = Partition(graph, self._parts)
        parts = self._partitions[graph]
        h = self.second(self.drop(self.first(self.drop(x)).relu())).float()
        grouped = h.index_select(1, parts.nodes.flatten()).unflatten(1, parts.nodes.shape)  # [M, parts, size, F]
        grouped = self.within(grouped, parts.filled)
        part_means = (grouped * parts.filled[:, :, None]).sum(2) / parts.filled.sum(1)[:, None]  # [M, parts, F]
        context = self.between(part_means[:, None])[:, 0].index_select(1, parts.part)  # [M, N, F]
        h = grouped.flatten(1, 2).index_select(1, parts.place)
        h = h + self.fuse(torch.cat([h, context], 2)).relu()
        return self.local(graph, x).relu(), self.last(self.drop(h)).relu()

    def encode(self, graph: Graph, x: Features) -> Tensor:
        local, distant = self.branches(graph, x)
        return (local + distant) / 2

    def supervise(self, view: View, classify: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
        """λ times both cross-entropies on training nodes, plus 1 - λ times the mutual ones on the others."""
        local, distant = self.branches(view.graph, view.x)
        local_logits, distant_logits = classify(local).float(), classify(distant).float()
        first, second = (F.log_softmax(self._sharpness * logits, 2) for logits in (local_logits, distant_logits))
        mutual = -(first.exp() * second + second.exp() * first).sum(2)  # [M, N]
        is_other = torch.ones_like(mutual).scatter(1, view.labelled.rows, 0.0)
        on_labels = view.labelled.loss(local_logits) + view.labelled.loss(distant_logits)
        loss = self._label_share * on_labels + (1 - self._label_share) * (mutual * is_other).sum(1) / is_other.sum(1)
        return loss, (local + distant) / 2


MODEL = CoBFormer
