"""ChebNet (Defferrard et al., 2016)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from dglmodels.backbones.base import Backbone, BackboneConfig, layer_shapes
from dglmodels.core.features import Features
from dglmodels.core.graph import Hop
from dglmodels.core.layers import Linear
from dglmodels.core.members import Members


class ChebConv(nn.Module):
    """Σ_{j<k} T_j(S) H W_j + b, by Clenshaw's recurrence, so that S multiplies outputs and not inputs."""

    def __init__(self, members: Members, inputs: int, outputs: int, order: int) -> None:
        super().__init__()
        self.terms = nn.ModuleList(Linear(members, inputs, outputs, bias=j == 0, xavier=True) for j in range(order))

    def forward(self, blocks: Sequence[Hop], h: Features) -> Tensor:
        total: Tensor = self.terms[-1](h)
        before = None
        for j, block in zip(reversed(range(len(blocks))), blocks):
            smoothed = block.smooth(total)
            rows = smoothed.shape[1]
            term = self.terms[j](h[:, :rows] if isinstance(h, Tensor) else h)[:, :rows]
            following = term.add(smoothed, alpha=2 if j else 1)
            before, total = total, following if before is None else following - before[:, :rows]
        return total


class ChebNet(Backbone):
    def build(self, config: BackboneConfig, inputs: int, outputs: int) -> None:
        self._reach = config.order - 1
        self.hops = config.layers * self._reach
        shapes = layer_shapes(config, inputs, outputs)
        self.layers = nn.ModuleList(ChebConv(self.members, *shape, config.order) for shape in shapes)

    def encode(self, graph: Any, x: Features) -> Tensor:
        blocks = graph.blocks(self.hops)
        h: Tensor = self.layers[0](blocks[: self._reach], self.drop(x))
        for depth in range(1, len(self.layers)):
            h = self.layers[depth](blocks[depth * self._reach :][: self._reach], self.drop(h.relu()))
        return h
