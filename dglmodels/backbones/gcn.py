"""GCN (Kipf and Welling, 2017)."""

from __future__ import annotations

from torch import Tensor, nn

from dglmodels.backbones.base import BackboneConfig, Layered
from dglmodels.core.features import Features
from dglmodels.core.graph import Hop
from dglmodels.core.layers import Linear, affine, plus_bias
from dglmodels.core.members import Members


class GraphConv(nn.Module):
    """S H W + b, with S on the narrower side."""

    def __init__(self, members: Members, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear = Linear(members, inputs, outputs, bias=False, xavier=True)
        self._widens = inputs <= outputs
        self.bias = members.constant((1, outputs), 0)

    def forward(self, block: Hop, h: Features) -> Tensor:
        if self._widens and isinstance(h, Tensor):
            return affine(block.smooth(h), self.linear.weight, self.bias, self.linear.members.dtype)
        return plus_bias(block.smooth(self.linear(h)), self.bias)


class GCN(Layered):
    linear_hops = 1

    def layer(self, config: BackboneConfig, inputs: int, outputs: int) -> nn.Module:
        return GraphConv(self.members, inputs, outputs)
