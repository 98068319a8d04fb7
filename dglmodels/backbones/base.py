"""What every backbone is."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor, nn

from dglmodels.kernels.optimizer import Group, PerMember
from dglmodels.nn.features import Features
from dglmodels.nn.graph import Graph, Structure
from dglmodels.nn.runtime import Runtime
from dglmodels.training.problem import View


class Backbone(nn.Module):
    """Maps a graph and features [M or 1, N, inputs] to outputs [M, N, outputs].

    It also takes a DGLGraph with features [N, inputs].
    """

    linear_hops = 0
    """How many hops commute with the first linear map, and so can be applied to the features instead."""
    drops_inputs = True
    """Whether dropout touches the features."""
    trains_on_whole_graph = False
    """Whether, in training, an output depends on all nodes, as it does through batch statistics."""
    is_replayable = True
    """Whether a GPU can replay its epochs as a CUDA graph."""

    def __init__(self, runtime: Runtime, hops: int | None) -> None:
        super().__init__()
        self.runtime = runtime
        self.hops = hops
        """How far an output looks; None for the whole graph."""

    def encode(self, graph: Any, x: Features) -> Tensor:
        raise NotImplementedError

    def forward(self, graph: Any, x: Features) -> Tensor:
        if not hasattr(graph, "blocks"):
            graph = Graph.from_dgl(graph, self.runtime.members.device)
        return self.encode(graph, x[None] if isinstance(x, Tensor) and x.ndim == 2 else x)

    def precomputed(self, view: View) -> View:
        """A view that gives the same outputs sooner, as long as there is no dropout."""
        if self.hops is None:
            return view
        return view.precomputed(self.hops, self.linear_hops, self.runtime.precision.dtype)

    def sample(self, graph: Graph, outputs: np.ndarray, fanout: int, seed: int) -> tuple[Structure, np.ndarray]:
        """A sample of the graph around some nodes, and its nodes, those first."""
        if self.hops is None:
            raise ValueError("neighbour sampling needs a backbone with a fixed number of hops")
        field = graph.sample(outputs, self.hops, fanout, seed)
        return field, field.nodes

    def supervise(self, view: View, classify: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
        """The training loss [M], and the backbone's outputs."""
        outputs = self(view.graph, view.x)
        return view.labelled.loss(classify(outputs)), outputs

    def optimizer_groups(self, lr: PerMember, weight_decay: PerMember) -> list[Group]:
        return [Group(self.parameters(), lr, weight_decay)]
