"""Calling an ordinary module: with the inputs that its `forward` takes, and as fast as is safe."""

from __future__ import annotations

import bdb
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dglmodels.adapters.fast_functions import FastFunctions
from dglmodels.adapters.inputs import FeatureInput, GraphInput
from dglmodels.adapters.lazy_features import as_dense
from dglmodels.adapters.pyg_layers import FastPygLayers
from dglmodels.nn.block import Block
from dglmodels.nn.features import Features
from dglmodels.nn.graph import DenseGraph, Graph
from dglmodels.nn.members import Members
from dglmodels.nn.runtime import Runtime
from dglmodels.spec.own_models import Call, Signature

as_on_a_gpu = ContextVar("as_on_a_gpu", default=False)
"""Makes a CPU do without DGL's kernels, to find out whether a module could."""

_TOLERANCE = 1e-3
_FEW_NODES, _FEW_VALUES = 1000, 1 << 16
"""Under both, looking at each call to torch costs more than the faster dropout and products save."""


class Recent[Input]:
    """Training and validation alternate between two inputs, and each is converted once."""

    def __init__(self, convert: Callable[[Any], Input]) -> None:
        self._convert = convert
        self._kept: list[tuple[object, Input]] = []

    def __call__(self, value: object) -> Input:
        found = next((pair for pair in self._kept if pair[0] is value), None) or (value, self._convert(value))
        self._kept = [*[pair for pair in self._kept if pair is not found][-1:], found]
        return found[1]


class ModuleRunner:
    """`is_normalized` gives the module Â as its edges' weights. `blocks` is for a `forward` that takes a list."""

    def __init__(self, runtime: Runtime, module: nn.Module, is_normalized: bool, blocks: int | None = None) -> None:
        self._runtime, self._module, self._blocks = runtime, module, blocks
        forward, device = Signature.of(type(module).forward), runtime.members.device
        self._call = forward.call
        self._takes_weights = "edge_weight" in forward.names or self._call is Call.PYG_DATA
        has_loops = self._call in (Call.DGL, Call.DGL_BLOCKS)
        self._graphs = Recent(lambda hop: GraphInput.of(hop, has_loops, is_normalized, device))
        self._features = Recent(FeatureInput)
        self._last_inputs: tuple[object, object] = None, None
        self._functions, self._pyg_layers = FastFunctions(runtime), FastPygLayers(module)
        self.is_fast: bool | None = None if device.type == "cpu" and not as_on_a_gpu.get() else False
        """It is decided when the module first trains. For its final scores it runs as it is, as it will once stored."""

    def __call__(self, hop: Block | DenseGraph, x: Features) -> Any:
        """The module's own result."""
        if isinstance(hop, DenseGraph) and not self._takes_weights:
            raise ValueError(
                f"{type(self._module).__name__}.forward must take edge_weight to train on a weighted graph"
            )
        graph, features = self._graphs(hop), self._features(x)
        if hop is not self._last_inputs[0] or x is not self._last_inputs[1]:
            self._forget_cached_propagation()
        self._last_inputs = hop, x
        if self.is_fast is None and self._module.training:
            self.is_fast = self._agrees_when_fast(graph, features)
        if self.is_fast and not self._runtime.precision.is_exact:
            try:
                return self._run_fast(graph, features)
            except bdb.BdbQuit:
                raise
            except Exception:  # if the fault is the module's own, it shows again below
                self.is_fast = False
                self._forget_cached_propagation()
        return self._run(graph, features, is_fast=False)

    def _run_fast(self, graph: GraphInput, features: FeatureInput) -> Any:
        # Checkpointing repeats a layer outside this block, and would then meet other saved tensors.
        no_checkpoints = torch.autograd.graph.disable_saved_tensors_hooks("the module falls back to plain torch")
        with no_checkpoints, self._pyg_layers.applied():
            return as_dense(self._run(graph, features, is_fast=True))

    def _run(self, graph: GraphInput, features: FeatureInput, is_fast: bool) -> Any:
        replaces_functions = is_fast and (graph.nodes >= _FEW_NODES or graph.nodes * features.width >= _FEW_VALUES)
        x = features.tensor(may_be_lazy=replaces_functions)
        extra = {"edge_weight": graph.weights()} if self._takes_weights else {}
        functions = self._functions if replaces_functions else nullcontext()
        if self._call is Call.PYG:
            edge_index = graph.edge_index()
            with functions:
                return self._module(x, edge_index, **extra)
        if self._call is Call.PYG_DATA:
            from torch_geometric.data import Data

            data = Data(x=x, edge_index=graph.edge_index(), num_nodes=graph.nodes, **extra)
            with functions:
                return self._module(data)
        from dglmodels.adapters.dgl_graph import dgl_serves

        structure = graph.dgl(is_fast, does_all=as_on_a_gpu.get() or not dgl_serves(self._runtime.members.device))
        with structure.local_scope(), functions:
            if self._call is Call.DGL_BLOCKS:
                return self._module([structure] * (self._blocks or 1), x, **extra)
            return self._module(structure, x, **extra)

    def _agrees_when_fast(self, graph: GraphInput, features: FeatureInput) -> bool:
        with self._runtime.precision.exact(), _evaluating(self._module), torch.random.fork_rng(devices=[]):
            try:
                plain = self._run(graph, features, is_fast=False)
                self._forget_cached_propagation()
                self._run_fast(graph, features)  # PyG's layers become fast when they meet their edges again
                self._forget_cached_propagation()
                fast = self._run_fast(graph, features)
                return isinstance(plain, Tensor) and bool((fast - plain).norm() <= _TOLERANCE * plain.norm())
            except bdb.BdbQuit:
                raise
            except Exception:
                return False
            finally:
                self._forget_cached_propagation()

    def _forget_cached_propagation(self) -> None:
        """With `cached=True`, the libraries' layers would answer every graph as they did the first."""
        for layer in self._module.modules():
            for name in vars(layer).keys() & {"_cached_h", "_cached_x", "_cached_edge_index", "_cached_adj_t"}:
                setattr(layer, name, None)


def shape_lazy_parameters(module: nn.Module, inputs: int, blocks: int | None = None) -> None:
    """They take their shape from the first input. On the CPU, so that they start alike on every device."""
    if any(map(nn.parameter.is_lazy, module.parameters())):
        runner = ModuleRunner(Runtime(Members([0])), module, is_normalized=False, blocks=blocks)
        with torch.no_grad(), _evaluating(module):
            runner(Graph.from_edges(np.array([[0], [1]]), 2).block, torch.ones(1, 2, inputs))


@contextmanager
def _evaluating(module: nn.Module) -> Iterator[None]:
    modes = [(layer, layer.training) for layer in module.modules()]
    for layer, _ in modes:
        layer.training = False
    try:
        yield
    finally:
        for layer, mode in modes:
            layer.training = mode
