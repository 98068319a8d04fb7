"""Graphs that are already arrays: `.npz` files, DGL's `.bin` files, and the graphs of DGL and PyG."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dglmodels.data.graph import GraphData, build
from dglmodels.data.stored_splits import ROLES
from dglmodels.data.text_precision import HALF_PRECISION_FROM
from dglmodels.errors import DataError

_ALIASES = {
    "edges": ("edges", "edge_index"),
    "weights": ("weight", "weights", "edge_weight", "edge_weights"),
    "x": ("x", "feat", "features", "node_features"),
    "y": ("y", "label", "labels", "node_labels"),
    "text": ("text",),
    "nodes": ("num_nodes",),
    "train": ("train", "train_mask", "train_masks", "train_idx"),
    "val": ("val", "val_mask", "val_masks", "val_idx", "valid", "valid_mask", "valid_idx"),
    "test": ("test", "test_mask", "test_masks", "test_idx"),
}
CSR_PARTS = ("data", "indices", "indptr", "shape")
"""In an .npz, sparse features are the arrays `x_data`, `x_indices`, `x_indptr` and `x_shape`."""


def read_npz(path: Path, **options: Any) -> GraphData:
    try:
        with zipfile.ZipFile(path) as archive:
            names = {name.removesuffix(".npy"): name for name in archive.namelist()}
            found = by_role(names)
            if "edges" not in found:
                raise DataError(f"{path}: there is no array `edges`; the file holds {', '.join(names)}")
            arrays = {role: _read_array(archive, name, role == "text") for role, name in found.items()}
            if "x_data" in names:
                arrays["x"] = csr_from(*(_read_array(archive, f"x_{part}.npy", False) for part in CSR_PARTS))
            unused = [name for name, file in names.items() if file not in found.values() and not name.startswith("x_")]
    except DataError:
        raise
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise DataError(f"{path}: cannot be read as an .npz of plain arrays ({error})") from error
    return from_arrays(path, arrays, notes=[f"unused arrays: {', '.join(unused)}"] if unused else [], **options)


def read_dgl_file(path: Path, **options: Any) -> GraphData:
    import dgl

    try:
        graphs, _ = dgl.load_graphs(str(path))
    except dgl.DGLError as error:
        raise DataError(f"{path}: not a file that dgl.save_graphs wrote") from error
    if len(graphs) != 1:
        raise DataError(f"{path}: holds {len(graphs)} graphs; a data set is one")
    return from_dgl(graphs[0], path, **options)


def from_dgl(graph: Any, source: object = "the DGLGraph", **options: Any) -> GraphData:
    return from_arrays(source, dgl_arrays(graph, source), **options)


def dgl_arrays(graph: Any, source: object) -> dict[str, Any]:
    if not graph.is_homogeneous:
        raise DataError(f"{source}: has several node or edge types; convert it with dgl.to_homogeneous")
    arrays = {role: as_array(tensor) for role, tensor in by_role(graph.ndata).items() if role != "weights"}
    if "weights" in (on_edges := by_role(graph.edata)):
        arrays["weights"] = as_array(on_edges["weights"])
    return arrays | {"edges": np.stack([as_array(side) for side in graph.edges()]), "nodes": graph.num_nodes()}


def by_role(named: Any) -> dict[str, Any]:
    """The values that go by one of the usual names, under this project's name for them."""
    lowered = {name.lower(): value for name, value in named.items()}
    return {role: lowered[name] for role, names in _ALIASES.items() for name in reversed(names) if name in lowered}


def as_array(value: Any) -> Any:
    """A NumPy array, or for a sparse matrix or tensor a CSR array."""
    if hasattr(value, "tocsr"):
        return value.tocsr()
    if not hasattr(value, "detach"):
        return np.asarray(value)
    tensor = value.detach().cpu()
    if tensor.is_floating_point() and tensor.element_size() < 4:  # NumPy has no bfloat16
        tensor = tensor.float()
    if str(tensor.layout) == "torch.strided":
        return tensor.numpy()
    import scipy.sparse as sp

    entries = tensor.to_sparse_coo().coalesce()
    return sp.csr_array((entries.values().numpy(), tuple(entries.indices().numpy())), shape=tuple(tensor.shape))


def csr_from(data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, shape: np.ndarray) -> Any:
    import scipy.sparse as sp

    matrix = sp.csr_array((data, indices, indptr), shape=tuple(shape))
    matrix.check_format()
    return matrix


def from_arrays(
    source: object,
    arrays: Mapping[str, Any],
    task: str | None = None,
    weight: bool = True,
    labels: bool = True,
    notes: Sequence[str] = (),
) -> GraphData:
    """`arrays` go by their roles. `weight` and `labels` say whether those are read."""
    rest = {role: array for role, array in arrays.items() if role not in ROLES}
    if not weight:
        rest.pop("weights", None)
    if not labels and "y" in rest:
        rest.setdefault("nodes", len(rest.pop("y")))
    if "text" in rest and rest["text"].dtype.kind in "US":
        rest["texts"] = rest.pop("text").astype(str).tolist()
    if "nodes" in rest:
        rest["nodes"] = int(rest["nodes"])
    splits = {role: arrays[role] for role in ROLES if role in arrays}
    return build(source, splits=splits, task=task, notes=notes, **rest)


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
