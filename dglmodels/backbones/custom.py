"""A user's own module of dgl.nn layers, as a backbone with one member."""

from __future__ import annotations

import inspect
from typing import Any

import torch
from torch import Tensor

from dglmodels.backbones.base import Backbone, BackboneConfig
from dglmodels.core.features import Features, to_dense
from dglmodels.core.graph import DenseGraph, Graph


class Custom(Backbone):
    """Built as `Module(inputs, outputs, **args)` and called as `module(graph, features)`.

    The graph has self-loops. A module that takes `edge_weight` gets the entries of Â, or of a synthetic adjacency.
    """

    def build(self, config: BackboneConfig, inputs: int, outputs: int) -> None:
        if len(self.members) != 1 or isinstance(config.model, str):
            raise ValueError("a custom backbone is a module class, and trains in a pack of one")
        self._reseed("weights")
        self.module = config.model(inputs, outputs, **config.args).to(self.members.device)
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
            self._reseed("dropout", self.members.epoch)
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
        torch.manual_seed(int(self.members.rng(self.members.seeds[0], purpose, turn).integers(1 << 62)))
