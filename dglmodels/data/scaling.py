"""The normalisation of features, in a form that can be repeated on new nodes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

Matrix = Any
"""A NumPy array or a SciPy CSR array."""


@dataclass(frozen=True, kw_only=True)
class Scaling:
    normalize: str = "none"
    """`none`, `rows` or `standard`."""
    mean: Sequence[float] = ()
    deviation: Sequence[float] = ()

    @staticmethod
    def fit(normalize: str, x: Matrix, rows: np.ndarray | None) -> Scaling:
        """`standard` takes its statistics from `rows`, or from all nodes."""
        if normalize != "standard":
            return Scaling(normalize=normalize)
        sample = dense_matrix(x if rows is None else x[rows])
        mean, deviation = sample.mean(0, dtype=np.float64), sample.std(0, dtype=np.float64)
        deviation[deviation < 1e-12] = 1
        return Scaling(normalize=normalize, mean=mean.tolist(), deviation=deviation.tolist())

    def scale(self, x: Matrix) -> Matrix:
        if self.normalize == "standard":
            centred = dense_matrix(x) - np.array(self.mean, dtype=np.float32)
            return centred / np.array(self.deviation, dtype=np.float32)
        if self.normalize == "rows":
            totals = abs(x).sum(1, dtype=np.float32)
            return sp.diags_array(1 / np.where(totals > 0, totals, 1)) @ x
        return x


def dense_matrix(x: Matrix) -> np.ndarray:
    return np.asarray(x if isinstance(x, np.ndarray) else x.toarray(), dtype=np.float32)
