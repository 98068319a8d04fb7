"""One hop of message passing."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from dglmodels.kernels.sparse import Sparse


class Block:
    """Edges from sources to targets, as a matrix [targets, sources]. As in DGL, targets are the first sources.

    The degrees are the sources' in the whole graph, as sums of weights. Where `edges` holds only a sample of a target's
    neighbours, sums are scaled up to estimate the whole.
    """

    def __init__(
        self, edges: sp.csr_array, in_degrees: np.ndarray, out_degrees: np.ndarray, device: torch.device
    ) -> None:
        self.targets: int = edges.shape[0]
        self.is_weighted: bool = edges.dtype != bool
        self.opposite: Any = None
        """In a graph that keeps both directions apart, the same hop against the edges' direction."""
        self.edges, self._in_degrees, self._out_degrees, self._device = edges, in_degrees, out_degrees, device

    def smooth(self, h: Tensor) -> Tensor:
        """Â h: self-loops added, symmetrically normalised."""
        return self.normalized.times(h)

    @cached_property
    def mean(self) -> Sparse:
        """D⁻¹ A, which averages a node's neighbours."""
        return Sparse(self._scaled_rows(np.ones(self.targets)), self._device)

    @cached_property
    def with_loops(self) -> Sparse:
        """A + I."""
        return Sparse(self._looped(), self._device)

    @cached_property
    def normalized(self) -> Sparse:
        """Â = (D_in + I)^-½ (A + I) (D_out + I)^-½."""
        by_target, by_source = (self._in_degrees[: self.targets] + 1.0) ** -0.5, (self._out_degrees + 1.0) ** -0.5
        matrix = self._looped()
        matrix.data *= np.repeat(by_target, np.diff(matrix.indptr)) * by_source[matrix.indices]
        return Sparse(matrix, self._device)

    def _looped(self) -> sp.csr_array:
        loops = sp.eye_array(*self.edges.shape, format="csr", dtype=np.float32)
        return self._scaled_rows(self._in_degrees[: self.targets]) + loops

    def _scaled_rows(self, totals: np.ndarray) -> sp.csr_array:
        """The edges, with each row's total shared among them by their weights."""
        edges, sums = self.edges, row_sums(self.edges)
        factors = np.repeat(totals / np.where(sums > 0, sums, 1), np.diff(edges.indptr))
        weights = (factors * edges.data).astype(np.float32)
        return sp.csr_array((weights, edges.indices, edges.indptr), shape=edges.shape)


def row_sums(matrix: sp.csr_array) -> np.ndarray:
    sums: np.ndarray = np.diff(matrix.indptr) if matrix.dtype == bool else matrix.sum(1, dtype=np.float64)
    return sums
