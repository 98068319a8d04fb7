"""Rankings from a file: a row for each node, with class numbers from 0, the best first."""

from __future__ import annotations

import re
from contextlib import suppress

import numpy as np

from dglmodels.errors import DataError

TOP = 5


def read_rankings(content: bytes, nodes: int, classes: int) -> np.ndarray:
    """[N, TOP] of class numbers from 1, padded with 0. An empty row ranks nothing."""
    try:
        lines = content.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise DataError("tape.rankings: the file is not UTF-8 text. Save it as 'CSV UTF-8'") from error
    rows = [re.findall(r'[^,;\s"]+', line) for line in lines]
    if len(rows) < nodes or any(rows[nodes:]):
        raise DataError(
            f"tape.rankings: it has {len(rows):,} rows, and needs one for each of {nodes:,} nodes, with no header. "
            "A blank row counts as a node"
        )
    rankings = np.zeros((nodes, TOP), dtype=np.int64)
    for node, row in enumerate(rows[:nodes]):
        numbers = [_class_number(word, classes, node) for word in row][:TOP]
        rankings[node, : len(numbers)] = [number + 1 for number in numbers]
    return rankings


def _class_number(word: str, classes: int, node: int) -> int:
    with suppress(ValueError):
        if (number := float(word)) in range(classes):  # pandas writes 1.0 in a column that has gaps
            return int(number)
    raise DataError(f"tape.rankings: row {node + 1} has {word[:40]!r}, and the classes are 0 to {classes - 1}")
