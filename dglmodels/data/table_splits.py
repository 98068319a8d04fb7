"""A node table's splits: columns of words, one for each split, or three columns of masks."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dglmodels.data.stored_splits import ROLES
from dglmodels.data.table_file import NO_VALUE, Table, naturally, plain
from dglmodels.data.table_numbers import numbers
from dglmodels.errors import DataError

_WORDS = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation", "dev"),
    "test": ("test", "testing"),
}
_NO_ROLE = ("", *NO_VALUE)


def split_columns(nodes: Table, named: Sequence[str] | None) -> list[str]:
    """All that tell a split, whether or not they are used: none of them may become a feature."""
    by_name = [name for name in nodes.columns if re.fullmatch(r"split( ?\d+)?", name)]
    return list(dict.fromkeys([*map(plain, named or ()), *by_name, *_mask_columns(nodes).values()]))


def read_splits(nodes: Table, named: Sequence[str] | None, decimal: str | None) -> dict[str, np.ndarray] | None:
    """Masks by role, [S, N]."""
    masks = _mask_columns(nodes)
    if named is None and "split" in nodes.columns:
        named = ["split"]
    elif named is None:
        named = sorted(set(split_columns(nodes, None)) - set(masks.values()), key=naturally)
    if named:
        each = [_from_words(nodes, name) for name in named]
        splits = {role: np.stack([split[role] for split in each]) for role in ROLES}
    else:
        splits = {role: _from_mask(nodes, name, decimal) for role, name in masks.items()}
    return splits if any(mask.any() for mask in splits.values()) else None


def _mask_columns(nodes: Table) -> dict[str, str]:
    """By role. A bare `test` may be any column, so it counts only beside `train`."""
    found = {}
    for role, words in _WORDS.items():
        for name in nodes.columns:
            if re.fullmatch(rf"(is )?({'|'.join(words)})( ?mask)?", name):
                found[role] = name
    if {"train", "test"} <= found.keys():
        return found
    return {role: name for role, name in found.items() if name.endswith("mask")}


def _from_words(nodes: Table, name: str) -> dict[str, np.ndarray]:
    values = pc.utf8_lower(nodes.strings(name))

    def among(words: Sequence[str]) -> np.ndarray:
        found: np.ndarray = pc.is_in(values, pa.array(words, values.type)).to_numpy()
        return found

    masks = {role: among(words) for role, words in _WORDS.items()}
    is_known = np.logical_or.reduce([among(_NO_ROLE), *masks.values()])
    if not is_known.all():
        row = int(is_known.argmin())
        raise DataError(f"{nodes.at(row)}: the split {values[row].as_py()!r} must be train, val, test or empty")
    return masks


def _from_mask(nodes: Table, name: str, decimal: str | None) -> np.ndarray:
    values = np.nan_to_num(numbers(nodes, name, decimal, "mask"))
    if len(wrong := np.flatnonzero(~np.isin(values, (0, 1)))):
        raise DataError(f"{nodes.at(int(wrong[0]))}: the mask `{nodes.names[name]}` must be 0, 1, true or false")
    is_set: np.ndarray = values > 0
    return is_set
