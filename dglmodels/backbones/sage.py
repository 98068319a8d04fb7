"""GraphSAGE with the mean aggregator (Hamilton et al., 2017)."""

from __future__ import annotations

from torch import Tensor, nn

from dglmodels.backbones.base import BackboneConfig, Layered
from dglmodels.core.features import Features
from dglmodels.core.graph import Block
from dglmodels.core.layers import Linear
from dglmodels.core.members import Members


class SageConv(nn.Module):
    """h_i W_own + mean_j h_j W_neighbors + b"""

    def __init__(self, members: Members, inputs: int, outputs: int) -> None:
        super().__init__()
        self.own = Linear(members, inputs, outputs, xavier=True)
        self.neighbors = Linear(members, inputs, outputs, bias=False, xavier=True)

    def forward(self, block: Block, h: Features) -> Tensor:
        own: Tensor = self.own(h[:, : block.targets] if isinstance(h, Tensor) else h)
        return own[:, : block.targets] + block.mean.times(self.neighbors(h))


class GraphSAGE(Layered):
    def layer(self, config: BackboneConfig, inputs: int, outputs: int) -> nn.Module:
        return SageConv(self.members, inputs, outputs)
