"""Which of a node table's columns become features: numbers and categories do, and identifiers and labels do not."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dglmodels.data.features import MOST_CATEGORY_VALUES
from dglmodels.data.splits import is_labelled
from dglmodels.data.table_file import Table, naturally, plain
from dglmodels.data.table_numbers import is_numeric
from dglmodels.errors import DataError

_ID_NAME = re.compile(r"(^|[\s_.-])(?i:id|uuid|guid|key|index|idx)$|[a-z]I[dD]$")
_FEWEST_FOR_A_COPY = 5
"""A column counts as the label's copy only if it agrees on this many nodes for each of its values."""


@dataclass
class FeatureColumns:
    """By plain name."""

    numeric: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    unused: dict[str, list[str]] = field(default_factory=dict)
    """By the reason."""

    def leave_out(self, name: str, reason: str) -> None:
        self.unused.setdefault(reason, []).append(name)


def choose_features(
    nodes: Table, free: Sequence[str], features: Sequence[str] | None, categories: Sequence[str] | None, y: np.ndarray
) -> FeatureColumns:
    """`free` are the columns that have no other role. `features` and `categories` are the user's lists, if any."""
    chosen = FeatureColumns(categorical=[*map(plain, categories or ())])
    for name in sorted(free, key=naturally) if features is None else map(plain, features):
        if name in chosen.categorical:
            continue
        if features is None:
            _choose_by_content(chosen, nodes, name, y, finds_categories=categories is None)
        elif categories is not None or is_numeric(nodes, name):
            chosen.numeric.append(name)
        else:
            chosen.categorical.append(name)
    for name in free if features is not None else ():
        if name not in (*chosen.numeric, *chosen.categorical):
            chosen.leave_out(name, "unused columns")
    return chosen


def category_values(nodes: Table, name: str) -> list[str]:
    # A data frame with empty values writes the code 3 as 3.0.
    values = pc.replace_substring_regex(nodes.strings(name), r"^(\d+)[.,]0+$", r"\1")
    return list(pc.utf8_normalize(values, "NFC").to_pylist())


def refuse_copies_of_the_label(path: Path, x: np.ndarray, y: np.ndarray, names: Sequence[str]) -> None:
    """A class number beside the class name, or a 0/1 column for a class, would give the test labels away."""
    rows = np.flatnonzero(is_labelled(y))
    rows = rows[:: 1 + len(rows) // 20_000]  # from all over the file, which may be sorted by class
    if len(rows) < 2 * _FEWEST_FOR_A_COPY:
        return
    x, y = x[rows], y[rows]
    if y.dtype.kind == "f":
        copies = np.flatnonzero(_is_linear_in(y[:, 0], x))
    elif y.ndim == 2:
        copies = np.concatenate([_fixed_by_class(x, labels) for labels in y.T])
    else:
        copies = _fixed_by_class(x, y)
    if len(copies):
        raise DataError(
            f"{path}: the column `{names[int(copies[0])]}` is the label by another name. "
            "Remove it, or list the columns to use under `features`"
        )


def _choose_by_content(chosen: FeatureColumns, nodes: Table, name: str, y: np.ndarray, finds_categories: bool) -> None:
    is_named_as_an_id = _ID_NAME.search(nodes.names[name]) is not None
    if is_numeric(nodes, name) and not is_named_as_an_id:
        if _numbers_the_rows(nodes, name):
            chosen.leave_out(name, "identifiers, which are no features")
        else:
            chosen.numeric.append(name)
        return
    if pa.types.is_nested(nodes.columns[name].type):
        chosen.leave_out(name, "unused columns")
        return
    strings = nodes.strings(name)
    codes = strings.combine_chunks().dictionary_encode().indices.to_numpy()
    known = pc.not_equal(strings, "").to_numpy()
    distinct = len(np.unique(codes[known]))
    if 2 * distinct > known.sum() or (is_named_as_an_id and distinct > MOST_CATEGORY_VALUES):
        chosen.leave_out(name, "identifiers or free text, which are no features")
    elif not finds_categories or not distinct or not codes.any():
        chosen.leave_out(name, "unused columns")
    elif _tells_the_label(codes[known], y[known]):
        chosen.leave_out(name, "columns that give the label away, which are no features")
    else:
        chosen.categorical.append(name)


def _numbers_the_rows(nodes: Table, name: str) -> bool:
    """Whether it holds each whole number of a range once."""
    strings = nodes.strings(name) if nodes.is_text(name) else None
    if strings is not None and not pc.all(pc.match_substring_regex(strings, r"^\d{1,18}$")).as_py():
        return False
    column = nodes.columns[name] if strings is None else pc.cast(strings, pa.int64())
    if not pa.types.is_integer(column.type) or column.null_count or len(column) < 2 * _FEWEST_FOR_A_COPY:
        return False
    values = column.to_numpy()
    return bool(values.max() - values.min() == len(values) - 1 and len(np.unique(values)) == len(values))


def _tells_the_label(codes: np.ndarray, y: np.ndarray) -> bool:
    """Whether all the nodes of each category have one label, and not all the same one."""
    rows = is_labelled(y)
    codes, y = codes[rows], y[rows]
    values, first, numbered = np.unique(codes, return_index=True, return_inverse=True)
    is_evidence = len(codes) - len(values) >= 2 * _FEWEST_FOR_A_COPY
    return bool(is_evidence and (y == y[first][numbered]).all() and (y != y[0]).any())


def _fixed_by_class(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The columns whose value follows from the class, and tells some classes apart."""
    classes, first, numbered = np.unique(y, return_index=True, return_inverse=True)
    if len(y) < 2 * _FEWEST_FOR_A_COPY * len(classes):
        return np.zeros(0, dtype=np.int64)
    columns = np.flatnonzero((x == x[first][numbered]).all(0))
    off_the_median = (x[:, columns] != np.median(x[:, columns], axis=0)).sum(0)
    telling: np.ndarray = columns[off_the_median >= _FEWEST_FOR_A_COPY]
    return telling


def _is_linear_in(y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """For each column, whether it is y in another unit."""
    centred_x, centred_y = x - x.mean(0, dtype=np.float64), y - y.mean(dtype=np.float64)
    sizes = np.linalg.norm(centred_x, axis=0) * np.linalg.norm(centred_y)
    is_linear: np.ndarray = abs(centred_y @ centred_x) > (1 - 1e-7) * sizes
    return is_linear
