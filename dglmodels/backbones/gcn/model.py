from __future__ import annotations

from functools import partial

from torch import Tensor, nn

from dglmodels.backbones.layered import Layered, StackConfig
from dglmodels.nn.features import Features
from dglmodels.nn.graph import Hop
from dglmodels.nn.layers import Linear, linear_of_aggregate
from dglmodels.nn.runtime import Runtime


class GraphConv(nn.Module):
    """S H W + b, from H [M, sources, inputs] to [M, targets, outputs]."""

    def __init__(self, runtime: Runtime, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear = Linear(runtime, inputs, outputs, bias=False, xavier=True)
        self.bias = runtime.initializer.constant((1, outputs), 0)

    def forward(self, block: Hop, h: Features) -> Tensor:
        return linear_of_aggregate(block.smooth, h, self.linear, self.bias)


class GCN(Layered):
    first_hop_is_linear = True

    def __init__(self, runtime: Runtime, inputs: int, outputs: int, *, stack: StackConfig) -> None:
        super().__init__(runtime, inputs, outputs, stack, partial(GraphConv, runtime))


MODEL = GCN
