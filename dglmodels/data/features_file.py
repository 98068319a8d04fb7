"""Sparse features in a file of their own, beside a node table."""

from __future__ import annotations

import json
import zipfile
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dglmodels.data.graph import checked_features
from dglmodels.errors import DataError

MOST_LISTED_FEATURES = 10_000_000


def read_features_file(path: Path, ids: Any) -> Any:
    """A CSR array, from JSON that maps each id to the indices of its features, or from `scipy.sparse.save_npz`."""
    import scipy.sparse as sp

    try:
        if path.suffix.lower() == ".npz":
            matrix = checked_features(path, sp.load_npz(path))
        else:
            matrix = _from_indices(path, json.loads(path.read_bytes()), ids)
    except DataError:
        raise
    except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise DataError(f"{path}: cannot be read as JSON or as a SciPy sparse matrix ({error})") from error
    if matrix.shape[0] != len(ids):
        raise DataError(f"{path}: has {matrix.shape[0]} rows, and the node table has {len(ids)}")
    return matrix


def _from_indices(path: Path, by_id: Any, ids: Any) -> Any:
    import scipy.sparse as sp

    if not isinstance(by_id, dict):
        raise DataError(f'{path}: must map each id to a list of feature indices, as in {{"7": [0, 12]}}')
    rows = pc.index_in(pa.array([name.strip() for name in by_id], ids.type), ids).fill_null(-1).to_numpy()
    for row, (name, indices) in zip(rows, by_id.items()):
        if row < 0:
            raise DataError(f"{path}: {name!r} is no id in the node table")
        if not isinstance(indices, list) or not all(type(i) is int and 0 <= i < MOST_LISTED_FEATURES for i in indices):
            raise DataError(f"{path}: {name!r} must have a list of whole numbers from 0 to {MOST_LISTED_FEATURES:,}")
    columns = np.fromiter(chain.from_iterable(by_id.values()), np.int64)
    places = np.repeat(rows, [len(indices) for indices in by_id.values()]), columns
    shape = len(ids), int(columns.max(initial=0)) + 1
    return sp.csr_array((np.ones(len(columns), dtype=bool), places), shape=shape).astype(np.float32)
