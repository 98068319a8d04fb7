"""Graphs that a Python caller holds in memory."""

from __future__ import annotations

import hashlib
import io
from typing import Any

import numpy as np

from dglmodels.data.folders import cache_folder
from dglmodels.data.graph import ROLES
from dglmodels.files import write_atomically
from study.data.dataset import DatasetSpec, data_errors


def save_dgl_graph(graph: Any) -> DatasetSpec:
    """Put a DGLGraph from the Python API into the cache, so that a study can name it like any file."""
    from dglmodels.data.arrays import from_dgl

    with data_errors():
        data = from_dgl(graph)
    names = np.array([*data.class_names, "-1"]).astype(np.int64)
    arrays: dict[str, Any] = {"edges": data.edges, "x": data.x, "y": names[data.y], "text": data.text}
    if data.roles is not None:
        arrays |= {name: np.flatnonzero(data.roles == role) for role, name in enumerate(ROLES, 1)}
    np.savez(content := io.BytesIO(), **{name: array for name, array in arrays.items() if array is not None})
    name = hashlib.sha256(content.getbuffer()).hexdigest()[:32]
    path = cache_folder() / "graphs" / f"{name}.npz"
    write_atomically(path, content.getbuffer())
    return {"path": str(path), "name": f"graph-{name[:6]}"}
