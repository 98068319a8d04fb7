"""Filling and normalising features, in a form that can be repeated on new nodes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from dglmodels.errors import DataError

Matrix = Any
"""A NumPy array or a SciPy CSR array."""

SPARSE_BELOW = 0.2
"""The share of values other than zero under which a matrix, or a column, counts as sparse."""


@dataclass(frozen=True, kw_only=True)
class Scaling:
    normalize: str = "none"
    """`none`, `rows`, `standard` or `columns`. The last two compute (x - mean) / deviation."""
    mean: Sequence[float] = ()
    deviation: Sequence[float] = ()
    fill: Sequence[float] = ()
    """For each column, what stands in for an empty value."""

    @staticmethod
    def fit(normalize: str, x: Matrix, rows: np.ndarray | None) -> Scaling:
        """The statistics are those of `rows`, or of all nodes."""
        sample = x if rows is None else x[rows]
        scaling = Scaling(normalize=normalize, fill=_means_of_known_values(sample).tolist())
        if normalize == "standard":
            mean, deviation = _moments(dense_matrix(scaling._filled(sample)))
            deviation[deviation < 1e-12] = 1
        elif normalize == "columns":
            mean, deviation = _units(scaling._filled(sample), scaling._filled(x))
        else:
            return scaling
        return replace(scaling, mean=mean.tolist(), deviation=deviation.tolist())

    def scale(self, x: Matrix) -> Matrix:
        x = self._filled(x)
        mean, deviation = np.array(self.mean, dtype=np.float32), np.array(self.deviation, dtype=np.float32)
        if self.normalize == "columns" and sp.issparse(x):
            shifts = sp.csr_array(np.ones((x.shape[0], 1), np.float32)) @ sp.csr_array(mean[None])
            centred = sp.csr_array(x - shifts)
            centred.data /= deviation[centred.indices]
            return centred
        if self.normalize in ("standard", "columns"):
            return (dense_matrix(x) - mean) / deviation
        if self.normalize == "rows":
            totals = abs(x).sum(1, dtype=np.float32)
            return sp.diags_array(1 / np.where(totals > 0, totals, 1)) @ x
        return x

    def _filled(self, x: Matrix) -> Matrix:
        if not count_empty(x):
            return x
        if not self.fill:
            raise DataError("some features are empty, and this model was exported without values to fill them with")
        fill = np.array(self.fill, dtype=np.float32)
        if not sp.issparse(x):
            return np.where(np.isnan(x), fill, x)
        return sp.csr_array((np.where(np.isnan(x.data), fill[x.indices], x.data), x.indices, x.indptr), shape=x.shape)


def count_empty(x: Matrix) -> int:
    return int(np.isnan(x.data if sp.issparse(x) else x).sum())


def dense_matrix(x: Matrix) -> np.ndarray:
    return np.asarray(x.toarray() if sp.issparse(x) else x, dtype=np.float32)


def _means_of_known_values(x: Matrix) -> np.ndarray:
    if sp.issparse(x):
        is_empty = np.isnan(x.data)
        sums = np.bincount(x.indices, np.where(is_empty, 0, x.data), x.shape[1])
        empty = np.bincount(x.indices[is_empty], minlength=x.shape[1])
    else:
        is_empty = np.isnan(x)
        sums, empty = x.sum(0, dtype=np.float64, where=~is_empty), is_empty.sum(0)
    means: np.ndarray = sums / np.maximum(x.shape[0] - empty, 1)
    return means


def _moments(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return x.mean(0, dtype=np.float64), x.std(0, dtype=np.float64)


def _units(sample: Matrix, x: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """A shift and a scale for each column, after which its unit is no matter.

    A column of quantities is z-scored. One that is mostly zero, or has only one other value, keeps its zeros and is
    divided by its largest value. Where that is 0 in the sample, it is taken from all nodes.
    """
    largest = _largest_values(sample)
    if not largest.all():
        largest = np.where(largest > 0, largest, _largest_values(x))
    shift, scale = np.zeros(x.shape[1]), np.where(largest > 0, largest, 1).astype(np.float64)
    filled = np.flatnonzero((sample != 0).sum(0) >= SPARSE_BELOW * sample.shape[0])
    values = dense_matrix(sample[:, filled])
    mean, deviation = _moments(values)
    is_indicator = ((values == 0) | (abs(values) == largest[filled])).all(0)
    is_quantity = ~is_indicator & (deviation > 0)
    shift[filled[is_quantity]], scale[filled[is_quantity]] = mean[is_quantity], deviation[is_quantity]
    return shift, scale


def _largest_values(x: Matrix) -> np.ndarray:
    return dense_matrix(abs(x).max(axis=0)).ravel()
