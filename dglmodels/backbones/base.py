"""What every backbone is."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from dglmodels.kernels.adam import Group, PerMember
from dglmodels.nn.features import Features
from dglmodels.nn.graph import Graph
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

    def supervise(self, view: View, classify: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
        """The training loss [M], and the backbone's outputs."""
        outputs = self(view.graph, view.x)
        return view.labelled.loss(classify(outputs)), outputs

    def optimizer_groups(self, lr: PerMember, weight_decay: PerMember) -> list[Group]:
        return [Group(self.parameters(), lr, weight_decay)]
