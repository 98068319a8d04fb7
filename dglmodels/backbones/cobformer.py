"""CoBFormer (Xing et al., 2024): a GCN and a two-level transformer over METIS parts, which teach each other."""

from __future__ import annotations

from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np
import pymetis
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dglmodels.backbones.base import Backbone, BackboneConfig
from dglmodels.backbones.gcn import GCN
from dglmodels.core.features import Features
from dglmodels.core.graph import Graph
from dglmodels.core.labels import Targets
from dglmodels.core.layers import LayerNorm, Linear
from dglmodels.core.members import Members


class Partition:
    """METIS parts, padded to one size."""

    def __init__(self, graph: Graph, parts: int) -> None:
        if parts > graph.nodes:
            raise ValueError(f"{parts} parts are more than the graph's {graph.nodes} nodes")
        # DGL's METIS cannot be seeded, so its parts change from run to run.
        edges = pymetis.CSRAdjacency(graph.adjacency.indptr, graph.adjacency.indices)
        assigned = pymetis.part_graph(parts, edges, options=pymetis.Options(seed=0)).vertex_part
        _, part, sizes = np.unique(assigned, return_inverse=True, return_counts=True)
        filled = np.arange(sizes.max()) < sizes[:, None]
        nodes = np.zeros(filled.shape, dtype=np.int64)
        nodes[filled] = np.argsort(part, kind="stable")
        slot = np.empty(graph.nodes, dtype=np.int64)
        slot[nodes[filled]] = np.flatnonzero(filled)
        self.nodes, self.filled, self.slot, self.part = (
            torch.from_numpy(array).to(graph.device) for array in (nodes, filled, slot, part)
        )


class Attention(nn.Module):
    """A transformer layer within each group of h [M, groups, size, F]."""

    def __init__(self, members: Members, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm, self.inner_norm = LayerNorm(members, width), LayerNorm(members, width)
        self.project, self.merge = Linear(members, width, 3 * width), Linear(members, width, width)
        self.expand, self.contract = Linear(members, width, width), Linear(members, width, width)

    def forward(self, h: Tensor, filled: Tensor | None = None) -> Tensor:
        count, groups, size, _ = h.shape
        flat = h.flatten(1, 2)
        projected = self.project(self.norm(flat)).float().view(count * groups, size, 3, self.heads, -1)
        query, key, value = projected.permute(2, 0, 3, 1, 4)
        mask = None if filled is None else filled.repeat(count, 1)[:, None, None]
        attended = F.scaled_dot_product_attention(query, key, value, mask)
        flat = flat + self.merge(attended.transpose(1, 2).reshape(flat.shape))
        outputs: Tensor = flat + self.contract(self.expand(self.inner_norm(flat)).relu())
        return outputs.view(h.shape)


class CoBFormer(Backbone):
    """The output is the mean of the two branches after ReLU, so a linear classifier averages their logits."""

    def build(self, config: BackboneConfig, inputs: int, outputs: int) -> None:
        members, width = self.members, config.width
        self.local = GCN(members, self.configs, inputs, outputs)
        self.first, self.second = Linear(members, inputs, width), Linear(members, width, width)
        self.within, self.between = Attention(members, width, config.heads), Attention(members, width, config.heads)
        self.fuse, self.last = Linear(members, 2 * width, width), Linear(members, width, outputs)
        self._partitions: WeakKeyDictionary[Graph, Partition] = WeakKeyDictionary()

    def branches(self, graph: Graph, x: Features) -> tuple[Tensor, Tensor]:
        if graph not in self._partitions:
            self._partitions[graph] = Partition(graph, self.configs[0].parts)
        parts = self._partitions[graph]
        h = self.second(self.drop(self.first(self.drop(x)).relu())).float()
        grouped = self.within(h.index_select(1, parts.nodes.flatten()).unflatten(1, parts.nodes.shape), parts.filled)
        means = (grouped * parts.filled[:, :, None]).sum(2) / parts.filled.sum(1)[:, None]
        context = self.between(means[:, None])[:, 0].index_select(1, parts.part)
        h = grouped.flatten(1, 2).index_select(1, parts.slot)
        h = h + self.fuse(torch.cat([h, context], 2)).relu()
        return self.local(graph, x).relu(), self.last(self.drop(h)).relu()

    def encode(self, graph: Graph, x: Features) -> Tensor:
        local, distant = self.branches(graph, x)
        return (local + distant) / 2

    def supervise(
        self, graph: Graph, x: Features, targets: Targets, classify: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, Tensor]:
        """λ times both cross-entropies on training nodes, plus 1 - λ times the mutual ones on the others."""
        config = self.configs[0]
        local, distant = self.branches(graph, x)
        logits = classify(local).float(), classify(distant).float()
        first, second = (F.log_softmax(config.sharpness * each, 2) for each in logits)
        mutual = -(first.exp() * second + second.exp() * first).sum(2)
        others = torch.ones_like(mutual).scatter(1, targets.rows, 0.0)
        labelled = targets.loss(logits[0]) + targets.loss(logits[1])
        loss = config.label_share * labelled + (1 - config.label_share) * (mutual * others).sum(1) / others.sum(1)
        return loss, (local + distant) / 2
