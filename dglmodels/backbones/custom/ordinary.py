"""What a whole module and a stack of layers share, when they are written in ordinary torch."""

from __future__ import annotations

from typing import Any

import numpy as np
from torch import Tensor, nn

from dglmodels.backbones.base import Backbone
from dglmodels.nn.graph import Graph, Structure


class OrdinaryBackbone(Backbone):
    """It has no member axis, and may look any number of hops, so it always gets one whole graph."""

    is_replayable = False
    sampled_hops: int

    def sample(self, graph: Graph, outputs: np.ndarray, fanout: int, seed: int) -> tuple[Structure, np.ndarray]:
        return graph.sampled_subgraph(outputs, self.sampled_hops, fanout, seed)

    def forward(self, graph: Any, x: Any) -> Tensor:
        if self.training:
            clock = self.runtime.clock
            self.runtime.members.seed_globally("dropout", clock.epoch << 24 | clock.next_draw())
        return super().forward(graph, x)

    def get_ready(self) -> None:
        """The last step of building it."""
        self.to(self.runtime.members.device)
        self.train()  # an override may freeze parameters, and the optimiser must not get those
        for parameter in self.parameters():  # the fused optimiser writes through flat views
            parameter.data = parameter.data.contiguous()


def checked_outputs(outputs: Any, module: nn.Module, nodes: int, width: int) -> Tensor:
    """[1, N, width]"""
    if not isinstance(outputs, Tensor) or outputs.shape != (nodes, width):
        got = list(outputs.shape) if isinstance(outputs, Tensor) else type(outputs).__name__
        raise ValueError(f"{type(module).__name__} must return [nodes, out_features] = {[nodes, width]}, not {got}")
    return outputs[None]
