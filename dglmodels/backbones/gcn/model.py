from __future__ import annotations

from functools import partial

from torch import Tensor, nn

from dglmodels.backbones.layered import Layered, StackConfig
from dglmodels.nn.features import Features
from dglmodels.nn.graph import Hop
from dglmodels.nn.layers import Linear, affine, plus_bias
from dglmodels.nn.runtime import Runtime


class GraphConv(nn.Module):
    """S H W + b, from H [M, sources, inputs] to [M, targets, outputs]. S is applied on the narrower side."""

    def __init__(self, runtime: Runtime, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear = Linear(runtime, inputs, outputs, bias=False, xavier=True)
        self.bias = runtime.initializer.constant((1, outputs), 0)
        self._widens = inputs <= outputs

    def forward(self, block: Hop, h: Features) -> Tensor:
        if self._widens and isinstance(h, Tensor):
            return affine(block.smooth(h), self.linear.weight, self.bias, self.linear.precision.dtype)
        return plus_bias(block.smooth(self.linear(h)), self.bias)


class GCN(Layered):
    first_hop_is_linear = True

    def __init__(self, runtime: Runtime, inputs: int, outputs: int, *, stack: StackConfig) -> None:
        super().__init__(runtime, inputs, outputs, stack, partial(GraphConv, runtime))


MODEL = GCN
