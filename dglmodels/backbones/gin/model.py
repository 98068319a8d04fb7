from __future__ import annotations

from torch import Tensor, nn

from dglmodels.backbones.base import Layered
from dglmodels.kernels.adam import PerMember
from dglmodels.nn.features import Features
from dglmodels.nn.graph import Block
from dglmodels.nn.layers import Linear, layer_sizes, plus_bias
from dglmodels.nn.runtime import Runtime


class GinConv(nn.Module):
    """MLP(h_i + Σ_j h_j). The MLP's first product is taken before the sum, where features are still sparse."""

    def __init__(self, runtime: Runtime, inputs: int, outputs: int, hidden: int) -> None:
        super().__init__()
        self.first = Linear(runtime, inputs, hidden, bias=False)
        self.bias = runtime.initializer.constant((1, hidden), 0)
        self.second = Linear(runtime, hidden, outputs)

    def forward(self, block: Block, h: Features) -> Tensor:
        summed = block.with_loops.times(self.first(h))  # [M, targets, hidden]
        outputs: Tensor = self.second(plus_bias(summed, self.bias).relu_())
        return outputs


class GIN(Layered):
    def __init__(
        self, runtime: Runtime, inputs: int, outputs: int, *, width: int, layers: int, dropout: PerMember
    ) -> None:
        sizes = layer_sizes(inputs, width, outputs, layers)
        super().__init__(runtime, [GinConv(runtime, *size, hidden=width) for size in sizes], dropout)


MODEL = GIN
