"""Node features, dense or sparse."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from dglmodels.kernels.sparse import Sparse


@dataclass(frozen=True)
class SparseFeatures:
    """Features that are mostly zero. `values` [M, entries] replaces the matrix's own after dropout."""

    matrix: Sparse
    values: Tensor | None = None

    @property
    def shape(self) -> tuple[int, int, int]:
        return 1, *self.matrix.shape


Features = Tensor | SparseFeatures
"""[M or 1, N, F]"""


def as_features(x: np.ndarray | sp.csr_array, device: torch.device) -> Features:
    if isinstance(x, np.ndarray):
        return torch.tensor(x, dtype=torch.float32, device=device)[None]
    return SparseFeatures(Sparse(x, device))


def feature_rows(x: Features, nodes: np.ndarray) -> Features:
    if isinstance(x, Tensor):
        return x.index_select(1, torch.from_numpy(nodes).to(x.device))
    return SparseFeatures(Sparse(x.matrix.matrix[nodes], x.matrix.device))


def to_dense(x: Features) -> Tensor:
    if isinstance(x, Tensor):
        return x
    return x.matrix.to_dense(x.values)


def take_rows(x: Tensor, rows: Tensor) -> Tensor:
    """Rows [M, n] of x [M or 1, N, F], as [M, n, F]."""
    if len(x) == 1:
        return x[0].index_select(0, rows.flatten()).view(*rows.shape, -1)
    return x.gather(1, rows[:, :, None].expand(len(x), -1, x.shape[2]))
