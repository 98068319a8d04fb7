"""A graph and features in the forms that ordinary modules take."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from dglmodels.adapters.lazy_features import LazyFeatures
from dglmodels.nn.block import Block
from dglmodels.nn.features import Features, SparseFeatures
from dglmodels.nn.graph import DenseGraph


class OwnCopy:
    """A tensor for a module that may write to it. It is made again only once that has happened."""

    def __init__(self, make: Callable[[], Tensor]) -> None:
        self._make = make
        self._tensor: Tensor | None = None
        self._version = 0

    def __call__(self) -> Tensor:
        if self._tensor is None or self._tensor._version != self._version:
            self._tensor = self._make()
            self._version = self._tensor._version
        return self._tensor.detach()


class GraphInput:
    """`matrix` has a row for each target. Its entries are the edges, in their order, and their weights."""

    def __init__(self, matrix: sp.csr_array, is_weighted: bool, device: torch.device) -> None:
        self.nodes, self._device = matrix.shape[0], device
        self._source, self._target = matrix.indices.copy(), np.repeat(np.arange(self.nodes), np.diff(matrix.indptr))
        weights = matrix.data.astype(np.float32)
        self.weights = OwnCopy(lambda: torch.tensor(weights, device=device)) if is_weighted else lambda: None
        self.edge_index = OwnCopy(lambda: torch.from_numpy(np.stack([self._source, self._target])).to(device))

    @staticmethod
    def of(hop: Block | DenseGraph, has_loops: bool, is_normalized: bool, device: torch.device) -> GraphInput:
        if isinstance(hop, DenseGraph):
            adjacency = hop.adjacency[0].cpu().numpy()
            target, source = np.nonzero((adjacency != 0) | np.eye(len(adjacency), dtype=bool))
            return GraphInput(sp.csr_array((adjacency[target, source], (target, source))), True, device)
        if is_normalized:
            return GraphInput(hop.normalized.matrix, True, device)
        return GraphInput(hop.with_loops.matrix if has_loops else hop.edges, hop.is_weighted, device)

    def dgl(self, is_fast: bool, does_all: bool) -> Any:
        """On DGL's kernels; or on ours, where they are faster or for all operations."""
        return self._for_all if does_all else self._fast if is_fast else self._plain

    @cached_property
    def _plain(self) -> Any:
        from dglmodels.adapters.dgl_graph import plain_graph

        return plain_graph(self._source, self._target, self.nodes).to(self._device)

    @cached_property
    def _fast(self) -> Any:
        return self._adapted(does_all=False)

    @cached_property
    def _for_all(self) -> Any:
        return self._adapted(does_all=True)

    def _adapted(self, does_all: bool) -> Any:
        from dglmodels.adapters.dgl_graph import adapted_graph

        return adapted_graph(self._source, self._target, self.nodes, self._device, does_all)


class FeatureInput:
    def __init__(self, x: Features) -> None:
        self._x, self.width = x, x.shape[2]
        if isinstance(x, SparseFeatures):
            self._dense: Callable[[], Tensor] = OwnCopy(lambda: x.matrix.to_dense(x.values)[0])
        elif x.requires_grad:
            self._dense = lambda: x.squeeze(0).float()
        else:
            self._dense = OwnCopy(lambda: x[0].to(torch.float32, copy=True))

    def tensor(self, may_be_lazy: bool) -> Tensor:
        """[N, F]"""
        if may_be_lazy and isinstance(self._x, SparseFeatures):
            return LazyFeatures.of(self._x, self._dense)
        return self._dense()
