"""The weighted sum over a list of edges, as one sparse product."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from dglmodels.adapters.lazy_features import as_dense, is_lazy, is_plain
from dglmodels.kernels.sparse import Sparse


class EdgeSum:
    """For each node i, Σ w_e h_j over its edges e from j. Edges may repeat."""

    def __init__(self, source: np.ndarray, target: np.ndarray, nodes: int, device: torch.device) -> None:
        order = np.argsort(target.astype(np.int64) * nodes + source, kind="stable")
        starts = np.concatenate([[0], np.bincount(target, minlength=nodes).cumsum()])
        ones = sp.csr_array((np.ones(len(order), np.float32), source[order], starts), shape=(nodes, nodes))
        self._matrix, self._nodes, self._edges = Sparse(ones, device), nodes, len(order)
        self._order = None if (np.diff(order) == 1).all() else torch.from_numpy(order).to(device)
        self.degrees = torch.tensor(np.diff(starts), dtype=torch.float32, device=device)

    def __call__(self, h: Any, weights: Any = None) -> Tensor | None:
        """h [N, F] with weights [E] or [E, 1], or h [N, heads, F] with [E, heads] or [E, heads, 1]. Otherwise None."""
        if not (isinstance(h, Tensor) and h.ndim in (2, 3) and len(h) == self._nodes and h.numel() and self._edges):
            return None
        if weights is not None:
            shape = (self._edges, *h.shape[1:-1])
            if not (self._takes(weights) and weights.shape in (shape, (*shape, 1))):
                return None
            weights = weights.reshape(self._edges, -1).T
            weights = weights.clone() if self._order is None else weights.index_select(1, self._order)
        if is_lazy(h) and (weights is None or not weights.requires_grad):
            lazy: Tensor = h.mapped(partial(self._sum, weights=weights))  # type: ignore[attr-defined]
            return lazy
        h = as_dense(h)
        return self._sum(h, weights) if self._takes(h) else None

    def _takes(self, value: Any) -> bool:
        return is_plain(value) or (not self._matrix.values.is_cpu and value.dtype == torch.float32)

    def _sum(self, h: Tensor, weights: Tensor | None) -> Tensor:
        if weights is None or h.ndim == 2:
            return self._matrix.times(h.reshape(1, len(h), -1), weights).view(h.shape)
        return self._matrix.times(h.transpose(0, 1), weights).transpose(0, 1).contiguous()
