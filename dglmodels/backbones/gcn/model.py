from __future__ import annotations

from torch import Tensor, nn

from dglmodels.backbones.base import Layered
from dglmodels.kernels.adam import PerMember
from dglmodels.nn.features import Features
from dglmodels.nn.graph import Hop
from dglmodels.nn.layers import Linear, affine, layer_sizes, plus_bias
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
    linear_hops = 1

    def __init__(
        self, runtime: Runtime, inputs: int, outputs: int, *, width: int, layers: int, dropout: PerMember
    ) -> None:
        sizes = layer_sizes(inputs, width, outputs, layers)
        super().__init__(runtime, [GraphConv(runtime, *size) for size in sizes], dropout)


MODEL = GCN
