"""Writing a graph of DGL, PyG or NetworkX, or a mapping of arrays, into the cache. Its name is its content's hash."""

from __future__ import annotations

import hashlib
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dglmodels.data.arrays import CSR_PARTS, as_array, by_role, dgl_arrays, from_arrays
from dglmodels.data.folders import cache_folder
from dglmodels.errors import DataError
from dglmodels.files import write_atomically


def save_arrays(graph: Any, keys: Mapping[str, Any]) -> Path:
    if hasattr(graph, "ndata"):
        source, arrays = "the DGLGraph", dgl_arrays(graph, "the DGLGraph")
    else:
        source, arrays = "the graph", _named_arrays(graph)
    # Checked now, while an error can still name the graph and not a file.
    from_arrays(source, arrays, keys.get("task"), weight=keys.get("weight") is not False)
    stored = {"num_nodes" if role == "nodes" else role: array for role, array in arrays.items()}
    if hasattr(stored.get("x"), "tocsr"):
        x = stored.pop("x")
        stored |= {f"x_{part}": getattr(x, part) for part in CSR_PARTS}
    np.savez(content := io.BytesIO(), **stored)
    path = _place_for(content.getbuffer()).with_suffix(".npz")
    write_atomically(path, content.getbuffer())
    return path


def save_networkx(graph: Any) -> Path:
    """As a node table and an edge table, so that its attributes are read as those columns would be."""
    ids = {node: str(node) for node in graph}
    nodes = {"id": pa.array(ids.values(), pa.string())}
    for name in dict.fromkeys(name for _, attributes in graph.nodes(data=True) for name in attributes):
        column = {"y": "label", "id": "own id"}.get(name, str(name))
        nodes |= _columns(column, [attributes.get(name) for _, attributes in graph.nodes(data=True)])
    links = list(graph.edges(data=True))
    if not graph.is_directed():
        links += [(target, source, attributes) for source, target, attributes in links]
    edges = {
        "source": pa.array([ids[source] for source, _, _ in links], pa.string()),
        "target": pa.array([ids[target] for _, target, _ in links], pa.string()),
    }
    for name in dict.fromkeys(name for _, _, attributes in links for name in attributes):
        unset = 1 if name == "weight" else None  # as in NetworkX
        edges |= _columns(str(name), [attributes.get(name, unset) for _, _, attributes in links])
    contents = {"nodes.parquet": _parquet(nodes), "edges.parquet": _parquet(edges)}
    folder = _place_for(b"".join(contents.values()))
    for name, content in contents.items():
        write_atomically(folder / name, content)
    return folder


def _named_arrays(graph: Any) -> dict[str, Any]:
    named = dict(graph) if isinstance(graph, Mapping) else graph.to_dict()
    if "num_nodes" not in named and getattr(graph, "num_nodes", None) is not None:
        named["num_nodes"] = graph.num_nodes
    present = {name: value for name, value in named.items() if value is not None and not isinstance(value, bool)}
    arrays = {role: as_array(value) for role, value in by_role(present).items()}
    if "edges" not in arrays:
        raise DataError("the graph has no `edge_index`. One with several node types must first be made homogeneous")
    return arrays


def _columns(name: str, values: list[Any]) -> dict[str, Any]:
    """An attribute that holds vectors becomes a column for each of their entries."""
    first: Any = next((value for value in values if value is not None), None)
    if name != "label" and np.ndim(first) == 1 and np.asarray(first).dtype.kind in "biuf":
        rows = [np.full(len(first), np.nan) if value is None else as_array(value) for value in values]
        if len({row.shape for row in rows}) > 1:
            raise DataError(f"the graph's attribute `{name}` has vectors of different lengths")
        return {f"{name}{index}": pa.array(column) for index, column in enumerate(np.stack(rows).T)}
    plain = [value.tolist() if hasattr(value, "tolist") else value for value in values]
    try:
        return {name: pa.array(plain)}
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):  # values of several types
        return {name: pa.array([None if value is None else str(value) for value in plain], pa.string())}


def _parquet(columns: Mapping[str, Any]) -> bytes:
    from pyarrow import parquet

    parquet.write_table(pa.table(columns), content := io.BytesIO())
    return content.getvalue()


def _place_for(content: Any) -> Path:
    return cache_folder() / "graphs" / hashlib.sha256(content).hexdigest()[:32]
