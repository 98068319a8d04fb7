from __future__ import annotations

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dglmodels.backbones.gat.model import GatConv
from dglmodels.nn.features import Features
from dglmodels.nn.graph import Structure
from dglmodels.nn.layers import Dropout, LayerNorm, Linear
from dglmodels.nn.runtime import Runtime

TEMPERATURE = 0.07
HEADS = 4


class Student(nn.Module):
    """A linear map and two GAT layers. It reads no text."""

    def __init__(self, runtime: Runtime, inputs: int, classes: int, *, width: int, dropout: float) -> None:
        super().__init__()
        self.first, self.last = Linear(runtime, inputs, width), Linear(runtime, width, classes)
        self.layers = nn.ModuleList(GatConv(runtime, width, width, HEADS) for _ in range(2))
        self.drop = Dropout(runtime, dropout)

    def forward(self, graph: Structure, x: Features) -> tuple[Tensor, list[Tensor]]:
        """The logits [n, C], and those nodes' h_0, h_1 and h_2."""
        states = [self.first(x)]
        for layer, block in zip(self.layers, graph.blocks(2)):
            states.append(layer(block, self.drop(states[-1]).relu()))
        logits = self.last(self.drop(states[-1]).relu()).squeeze(0).float()
        return logits, [h[0, : len(logits)].float() for h in states]


class Distillation(nn.Module):
    """A learnt softmax weights the hops' contrastive losses, and another their sum against the cross-entropy."""

    def __init__(self, runtime: Runtime, hops: int, inputs: int, width: int) -> None:
        super().__init__()
        self.by_hop = nn.ModuleList(
            nn.Sequential(Linear(runtime, inputs, width), LayerNorm(runtime, width), Linear(runtime, width, width))
            for _ in range(hops)
        )
        self.slopes = runtime.initializer.constant((hops,), 0.25)
        self.shared = Linear(runtime, width, width)
        self.hop_logits = runtime.initializer.constant((hops,), 0)
        self.loss_logits = runtime.initializer.constant((2,), 0)

    def forward(self, logits: Tensor, states: Sequence[Tensor], teacher: Tensor, y: Tensor) -> Tensor:
        """`teacher` holds the same nodes' features, [n, hops, D]."""
        by_hop = [contrastive_loss(h, self._projected(teacher, hop), y) for hop, h in enumerate(states)]
        distillation = self.hop_logits[0].softmax(0) @ torch.stack(by_hop)
        return self.loss_logits[0].softmax(0) @ torch.stack([F.cross_entropy(logits, y), distillation])

    def _projected(self, teacher: Tensor, hop: int) -> Tensor:
        first, norm, second = self.by_hop[hop].children()
        hidden = F.prelu(first(teacher[None, :, hop]).float(), self.slopes[0, hop : hop + 1])
        projected: Tensor = self.shared(second(norm(hidden)))
        return projected.squeeze(0).float()


def contrastive_loss(student: Tensor, teacher: Tensor, y: Tensor) -> Tensor:
    """InfoNCE on cosines. A node's positive is its own teacher feature, and its negatives are other classes'."""
    scores = F.normalize(student, dim=1) @ F.normalize(teacher, dim=1).T / TEMPERATURE
    own = torch.arange(len(y), device=y.device)
    is_left_out = (y[:, None] == y) & (own[:, None] != own)
    return F.cross_entropy(scores.masked_fill(is_left_out, -torch.inf), own)
