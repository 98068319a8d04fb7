"""Graphs that are already arrays: `.npz` files, DGL's `.bin` files and DGLGraphs."""

from __future__ import annotations

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from dglmodels.data.graph import ROLES, GraphData, build
from dglmodels.data.text_precision import HALF_PRECISION_FROM
from dglmodels.errors import DataError

_ALIASES = {
    "edges": ("edges", "edge_index"),
    "x": ("x", "feat", "features"),
    "y": ("y", "label", "labels"),
    "text": ("text",),
    **{role: (role, f"{role}_mask", f"{role}_idx") for role in ROLES},
}


def read_npz(path: Path) -> GraphData:
    try:
        with zipfile.ZipFile(path) as archive:
            names = {name.removesuffix(".npy"): name for name in archive.namelist()}
            found = _find(names)
            if "edges" not in found:
                raise DataError(f"{path}: there is no array `edges`; the file holds {', '.join(names)}")
            arrays = {role: _read_array(archive, name, role == "text") for role, name in found.items()}
    except DataError:
        raise
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise DataError(f"{path}: cannot be read as an .npz of plain arrays ({error})") from error
    return _from_arrays(path, arrays)


def read_dgl_file(path: Path) -> GraphData:
    import dgl

    try:
        graphs, _ = dgl.load_graphs(str(path))
    except dgl.DGLError as error:
        raise DataError(f"{path}: not a file that dgl.save_graphs wrote") from error
    if len(graphs) != 1:
        raise DataError(f"{path}: holds {len(graphs)} graphs; a data set is one")
    return from_dgl(graphs[0], path)


def from_dgl(graph: Any, source: object = "the DGLGraph") -> GraphData:
    """Reads the node data `feat`, `label` and, if present, `train_mask`, `val_mask`, `test_mask` and `text`."""
    if not graph.is_homogeneous:
        raise DataError(f"{source}: has several node or edge types; convert it with dgl.to_homogeneous")
    arrays = {role: tensor.detach().cpu().numpy() for role, tensor in _find(graph.ndata).items()}
    return _from_arrays(source, arrays | {"edges": np.stack([side.cpu().numpy() for side in graph.edges()])})


def _find(named: Any) -> dict[str, Any]:
    lowered = {name.lower(): value for name, value in named.items()}
    return {role: lowered[name] for role, names in _ALIASES.items() for name in reversed(names) if name in lowered}


def _from_arrays(source: object, arrays: dict[str, np.ndarray]) -> GraphData:
    splits = {role: arrays.pop(role) for role in ROLES if role in arrays}
    rest: dict[str, Any] = arrays
    if "text" in arrays and arrays["text"].dtype.kind in "US":
        rest["texts"] = arrays.pop("text").astype(str).tolist()
    return build(source, splits=splits, **rest)


def _read_array(archive: zipfile.ZipFile, name: str, may_halve: bool) -> np.ndarray:
    with archive.open(name) as file:
        if may_halve and np.lib.format.read_magic(file) == (1, 0):
            shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
            if dtype.kind == "f" and not by_column and np.prod(shape) > HALF_PRECISION_FROM:
                halved = np.empty(shape, dtype=np.float16)
                for rows in np.array_split(halved, 256):
                    rows[:] = np.frombuffer(file.read(rows.size * dtype.itemsize), dtype).reshape(rows.shape)
                return halved
        file.seek(0)
        array: np.ndarray = np.lib.format.read_array(file, allow_pickle=False)
        return array
