"""GIN with ε = 0 (Xu et al., 2019)."""

from __future__ import annotations

from torch import Tensor, nn

from dglmodels.backbones.base import BackboneConfig, Layered
from dglmodels.core.features import Features
from dglmodels.core.graph import Block
from dglmodels.core.layers import Linear, plus_bias
from dglmodels.core.members import Members


class GinConv(nn.Module):
    """MLP(h_i + Σ_j h_j). The MLP's first product is taken before the sum, where features are still sparse."""

    def __init__(self, members: Members, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.first = Linear(members, inputs, hidden, bias=False)
        self.bias = members.constant((1, hidden), 0)
        self.second = Linear(members, hidden, outputs)

    def forward(self, block: Block, h: Features) -> Tensor:
        summed = block.with_loops.times(self.first(h))
        outputs: Tensor = self.second(plus_bias(summed, self.bias).relu_())
        return outputs


class GIN(Layered):
    def layer(self, config: BackboneConfig, inputs: int, outputs: int) -> nn.Module:
        return GinConv(self.members, inputs, config.width, outputs)
