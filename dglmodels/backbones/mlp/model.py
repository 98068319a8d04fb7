from __future__ import annotations

from typing import Any

from torch import Tensor, nn

from dglmodels.backbones.base import Backbone
from dglmodels.kernels.optimizer import PerMember
from dglmodels.nn.features import Features
from dglmodels.nn.layers import Dropout, Linear, layer_sizes
from dglmodels.nn.runtime import Runtime


class MLP(Backbone):
    """Linear layers, with dropout before each and ReLU between them."""

    def __init__(
        self, runtime: Runtime, inputs: int, outputs: int, *, width: int, layers: int, dropout: PerMember
    ) -> None:
        super().__init__(runtime, hops=0)
        sizes = layer_sizes(inputs, width, outputs, layers)
        self.layers = nn.ModuleList(Linear(runtime, *size, xavier=True) for size in sizes)
        self.drop = Dropout(runtime, dropout)

    def encode(self, graph: Any, x: Features) -> Tensor:
        first, *rest = self.layers
        h: Tensor = first(self.drop(x))
        for layer in rest:
            h = layer(self.drop(h.relu_()))
        return h


MODEL = MLP
