from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from dglmodels.backbones.base import Backbone
from dglmodels.nn.features import Features, to_dense
from dglmodels.nn.graph import DenseGraph, Graph
from dglmodels.nn.runtime import Runtime
from dglmodels.spec.config import Config


class Custom(Backbone):
    """Built as `Module(inputs, outputs, **args)` and called as `module(graph, features)`.

    The graph has self-loops. A module that takes `edge_weight` gets the entries of Â, or of a synthetic adjacency.
    """

    is_replayable = False

    def __init__(
        self, runtime: Runtime, inputs: int, outputs: int, *, model: Callable[..., nn.Module], args: Config
    ) -> None:
        super().__init__(runtime, hops=None)
        if len(runtime.members) != 1:
            raise ValueError("a user's own backbone trains in a pack of one")
        self._reseed("weights")
        self.module = model(inputs, outputs, **args).to(runtime.members.device)
        self.module.train()  # an override may freeze parameters, and the optimiser must not get those
        for parameter in self.module.parameters():  # the fused optimiser writes through flat views
            parameter.data = parameter.data.contiguous()
        self._weighted = "edge_weight" in inspect.signature(self.module.forward).parameters
        self._outputs = outputs
        # Training and validation alternate between two inputs; each is converted once.
        self._converted: list[tuple[object, object, Any, Tensor, Tensor]] = []

    def encode(self, graph: Graph | DenseGraph, x: Features) -> Tensor:
        found = [entry for entry in self._converted if entry[0] is graph and entry[1] is x]
        if not found:
            found = [(graph, x, *self._as_dgl(graph), to_dense(x)[0].float())]
            self._converted = [*self._converted[-1:], *found]
        _, _, structure, weights, features = found[0]
        if self.training:
            self._reseed("dropout", self.runtime.clock.epoch)
        # Copies, since the originals serve later epochs and tasks, and the module may write in place.
        extra = {"edge_weight": weights.clone()} if self._weighted else {}
        with structure.local_scope():
            outputs = self.module(structure, features.clone(), **extra)
        if not isinstance(outputs, Tensor) or outputs.shape != (len(features), self._outputs):
            got = list(outputs.shape) if isinstance(outputs, Tensor) else type(outputs).__name__
            name = type(self.module).__name__
            raise ValueError(f"{name} must return [nodes, out_features] = {[len(features), self._outputs]}, not {got}")
        return outputs[None]

    def _as_dgl(self, graph: Graph | DenseGraph) -> tuple[Any, Tensor]:
        import dgl

        if isinstance(graph, Graph):
            matrix = graph.block.normalized
            return dgl.graph((matrix.entry_columns, matrix.entry_rows), num_nodes=graph.nodes), matrix.values[0]
        if not self._weighted:
            raise ValueError(f"{type(self.module).__name__}.forward must take edge_weight to train on a weighted graph")
        adjacency = graph.adjacency[0]
        loops = torch.eye(len(adjacency), dtype=torch.bool, device=adjacency.device)
        target, source = ((adjacency != 0) | loops).nonzero(as_tuple=True)
        return dgl.graph((source, target), num_nodes=len(adjacency)), adjacency[target, source]

    def _reseed(self, purpose: str, turn: int = 0) -> None:
        members = self.runtime.members
        torch.manual_seed(int(members.rng(members.seeds[0], purpose, turn).integers(1 << 62)))


MODEL = Custom
