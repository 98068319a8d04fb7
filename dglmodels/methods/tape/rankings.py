"""Rankings from a file: a row for each node, with class numbers from 0, the best first."""

from __future__ import annotations

import re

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
            f"tape.rankings: it has {len(rows):,} rows, and needs one for each of {nodes:,} nodes, with no header"
        )
    numbers = {str(number): number + 1 for number in range(classes)}
    rankings = np.zeros((nodes, TOP), dtype=np.int64)
    for node, row in enumerate(rows[:nodes]):
        if wrong := [word for word in row if word not in numbers]:
            raise DataError(
                f"tape.rankings: row {node + 1} has {wrong[0][:40]!r}, and the classes are 0 to {classes - 1}"
            )
        rankings[node, : len(row)] = [numbers[word] for word in row[:TOP]]
    return rankings
