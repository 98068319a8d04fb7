from __future__ import annotations

from typing import Any

from torch import Tensor

from dglmodels.backbones.base import Backbone
from dglmodels.nn.features import Features
from dglmodels.nn.layers import Linear
from dglmodels.nn.runtime import Runtime


class SGC(Backbone):
    """S^k X W + b, where k is the order."""

    drops_inputs = False

    def __init__(self, runtime: Runtime, inputs: int, outputs: int, *, order: int) -> None:
        super().__init__(runtime, hops=order)
        self.linear_hops = order
        self.linear = Linear(runtime, inputs, outputs, bias=False, xavier=True)
        self.bias = runtime.initializer.constant((1, outputs), 0)

    def encode(self, graph: Any, x: Features) -> Tensor:
        h: Tensor = self.linear(x).float()
        for block in graph.blocks(self.hops):
            h = block.smooth(h)
        return h + self.bias


MODEL = SGC
