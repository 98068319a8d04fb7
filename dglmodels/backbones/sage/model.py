from __future__ import annotations

from torch import Tensor, nn

from dglmodels.backbones.base import Layered
from dglmodels.kernels.adam import PerMember
from dglmodels.nn.features import Features
from dglmodels.nn.graph import Block
from dglmodels.nn.layers import Linear, layer_sizes
from dglmodels.nn.runtime import Runtime


class SageConv(nn.Module):
    """h_i W_own + mean_j h_j W_neighbors + b, from H [M, sources, inputs] to [M, targets, outputs]."""

    def __init__(self, runtime: Runtime, inputs: int, outputs: int) -> None:
        super().__init__()
        self.own = Linear(runtime, inputs, outputs, xavier=True)
        self.neighbors = Linear(runtime, inputs, outputs, bias=False, xavier=True)

    def forward(self, block: Block, h: Features) -> Tensor:
        own: Tensor = self.own(h[:, : block.targets] if isinstance(h, Tensor) else h)
        return own[:, : block.targets] + block.mean.times(self.neighbors(h))


class GraphSAGE(Layered):
    def __init__(
        self, runtime: Runtime, inputs: int, outputs: int, *, width: int, layers: int, dropout: PerMember
    ) -> None:
        sizes = layer_sizes(inputs, width, outputs, layers)
        super().__init__(runtime, [SageConv(runtime, *size) for size in sizes], dropout)


MODEL = GraphSAGE
