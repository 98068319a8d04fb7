"""A perceptron, which ignores the edges."""

from __future__ import annotations

from typing import Any

from torch import Tensor, nn

from dglmodels.backbones.base import Backbone, BackboneConfig, layer_shapes
from dglmodels.core.features import Features
from dglmodels.core.layers import Linear


class MLP(Backbone):
    def build(self, config: BackboneConfig, inputs: int, outputs: int) -> None:
        self.hops = 0
        shapes = layer_shapes(config, inputs, outputs)
        self.layers = nn.ModuleList(Linear(self.members, *shape, xavier=True) for shape in shapes)

    def encode(self, graph: Any, x: Features) -> Tensor:
        h: Tensor = self.layers[0](self.drop(x))
        for depth in range(1, len(self.layers)):
            h = self.layers[depth](self.drop(h.relu_()))
        return h
