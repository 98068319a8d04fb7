from __future__ import annotations

from functools import partial

from torch import Tensor, nn

from dglmodels.backbones.layered import Layered, StackConfig
from dglmodels.nn.block import Block
from dglmodels.nn.features import Features
from dglmodels.nn.layers import Linear, linear_of_aggregate
from dglmodels.nn.runtime import Runtime


class SageConv(nn.Module):
    """h_i W_own + mean_j h_j W_neighbors + b, from H [M, sources, inputs] to [M, targets, outputs]."""

    def __init__(self, runtime: Runtime, inputs: int, outputs: int) -> None:
        super().__init__()
        self.own = Linear(runtime, inputs, outputs, xavier=True)
        self.neighbors = Linear(runtime, inputs, outputs, bias=False, xavier=True)

    def forward(self, block: Block, h: Features) -> Tensor:
        own: Tensor = self.own(h[:, : block.targets] if isinstance(h, Tensor) else h)
        return own[:, : block.targets] + linear_of_aggregate(block.mean.times, h, self.neighbors)


class GraphSAGE(Layered):
    def __init__(self, runtime: Runtime, inputs: int, outputs: int, *, stack: StackConfig) -> None:
        super().__init__(runtime, inputs, outputs, stack, partial(SageConv, runtime))


MODEL = GraphSAGE
