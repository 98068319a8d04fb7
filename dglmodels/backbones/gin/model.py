from __future__ import annotations

from functools import partial

from torch import Tensor, nn

from dglmodels.backbones.layered import Layered, StackConfig
from dglmodels.nn.block import Block
from dglmodels.nn.features import Features
from dglmodels.nn.layers import Linear, linear_of_aggregate
from dglmodels.nn.runtime import Runtime


class GinConv(nn.Module):
    """MLP(h_i + Σ_j h_j)."""

    def __init__(self, runtime: Runtime, inputs: int, outputs: int, hidden: int) -> None:
        super().__init__()
        self.first = Linear(runtime, inputs, hidden, bias=False)
        self.bias = runtime.initializer.constant((1, hidden), 0)
        self.second = Linear(runtime, hidden, outputs)

    def forward(self, block: Block, h: Features) -> Tensor:
        summed = linear_of_aggregate(block.with_loops.times, h, self.first, self.bias)  # [M, targets, hidden]
        outputs: Tensor = self.second(summed.relu_())
        return outputs


class GIN(Layered):
    def __init__(self, runtime: Runtime, inputs: int, outputs: int, *, stack: StackConfig) -> None:
        super().__init__(runtime, inputs, outputs, stack, partial(GinConv, runtime, hidden=stack.width))


MODEL = GIN
