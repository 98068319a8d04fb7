"""A reader's labels in the form of their learning task.

y is [N] classes with -1 for no label, [N, C] of 0 and 1 with rows of -1 for none, or [N, 1] numbers with NaN for none.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from dglmodels.errors import DataError
from dglmodels.metrics import MULTILABEL, REGRESSION

_MOST_FRACTIONAL_CLASSES = 10
_MOST_NUMBERED_CLASSES = 20


def labels_from_array(source: object, y: Any, nodes: int, task: str | None) -> tuple[np.ndarray, tuple[str, ...]]:
    """y, and the names of its classes. With no `task` it is classification, unless the labels look like another."""
    if y is None:
        return np.full(nodes, -1), ()
    y = np.asarray(y)
    is_matrix = y.size != nodes
    if is_matrix and (y.ndim != 2 or task == REGRESSION):
        raise DataError(f"{source}: `y` must hold one label for each node, not the shape {y.shape}")
    if task == REGRESSION:
        if y.dtype.kind not in "biuf" or np.isinf(y).any():
            raise DataError(f"{source}: for regression `y` must hold finite numbers, or NaN for no label")
        return y.reshape(nodes, 1).astype(np.float32), ()
    if task == MULTILABEL and not is_matrix:
        raise DataError(f"{source}: for `task: multilabel`, `y` must have a column of 0 and 1 for each class")
    if is_matrix:
        return _from_indicators(source, y, task), tuple(map(str, range(y.shape[1])))
    return _numbered(source, y.reshape(nodes), task)


def refuse_numbers_as_classes(source: object, distinct: np.ndarray, labelled: int) -> None:
    """`distinct` are the labels' values. Classes are numbered from 0 or 1, with few gaps and several nodes each."""
    if (distinct % 1).any():
        is_quantity = len(distinct) > _MOST_FRACTIONAL_CLASSES
    elif len(distinct) > _MOST_NUMBERED_CLASSES:
        is_numbering = 0 <= distinct.min() <= 1 and distinct.max() < 2 * len(distinct)
        is_quantity = not is_numbering or 3 * len(distinct) > labelled
    else:
        is_quantity = False
    if is_quantity:
        raise DataError(
            f"{source}: the labels are {len(distinct):,} different numbers, from {distinct.min():g} to "
            f"{distinct.max():g}. {ask_for_task(REGRESSION, 'To predict them as a number')}"
        )


def ask_for_task(task: str, purpose: str) -> str:
    return f"{purpose}, set `task: {task}` under `dataset`. If each is a class of its own, set `task: classification`"


def _from_indicators(source: object, y: np.ndarray, task: str | None) -> np.ndarray:
    is_known: Any = (y >= 0).all(1) if y.dtype.kind in "biuf" else np.ones(len(y), dtype=bool)
    if not np.isin(y[is_known], (0, 1)).all():
        raise DataError(f"{source}: `y` has {y.shape[1]} columns, so it must hold only 0 and 1")
    if task == MULTILABEL:
        return np.where(is_known[:, None], y, -1).astype(np.int8)
    if len(several := np.flatnonzero(is_known & (y.sum(1) > 1))):
        raise DataError(
            f"{source}, node {several[0]}: `y` gives it several classes. "
            "For that, set `task: multilabel` under `dataset`"
        )
    classes: np.ndarray = np.where(is_known & y.any(1), y.argmax(1), -1)
    return classes


def _numbered(source: object, y: np.ndarray, task: str | None) -> tuple[np.ndarray, tuple[str, ...]]:
    """Classes are numbered in sorted order. A negative number, NaN or an empty name is no label."""
    if y.dtype.kind in "US":
        y = y.astype(str)
        is_known = y != ""
    else:
        is_known = y >= 0
        if len(fractional := np.flatnonzero(y % 1 > 0)):
            raise DataError(
                f"{source}, node {fractional[0]}: the label {y[fractional[0]]} is not a whole number. "
                "To predict a number, set `task: regression` under `dataset`"
            )
        y = np.where(is_known, y, -1).astype(np.int64)
        if task is None:
            refuse_numbers_as_classes(source, np.unique(y[is_known]), int(is_known.sum()))
    classes = np.full(len(y), -1)
    names, classes[is_known] = np.unique(y[is_known], return_inverse=True)
    return classes, tuple(map(str, names))
