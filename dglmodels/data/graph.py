"""A data set in memory, and the checks that every reader's result passes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from dglmodels.data.edge_checks import clean_edges
from dglmodels.data.edges import Edges
from dglmodels.data.labels import labels_from_array
from dglmodels.data.splits import is_labelled
from dglmodels.data.stored_splits import Place, check_roles, roles_from
from dglmodels.errors import DataError
from dglmodels.metrics import CLASSIFICATION, REGRESSION


@dataclass(frozen=True, kw_only=True)
class GraphData:
    nodes: int
    links: Edges
    x: Any = None
    """Numeric features, as a NumPy array or a SciPy CSR array. NaN is an empty value."""
    feature_names: tuple[str, ...] = ()
    categories: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Each node's value in the columns that hold categories."""
    listed: Any = None
    """Further features as a CSR array, from a file of their own."""
    task: str = CLASSIFICATION
    y: np.ndarray
    """See `labels.py`."""
    class_names: tuple[str, ...] = ()
    roles: np.ndarray | None = None
    texts: Sequence[str] | None = None
    text: np.ndarray | None = None
    """Embeddings that come with the data."""
    ids: Any = None
    """Anything with `to_pylist`; None where nodes are just numbered."""
    notes: tuple[str, ...] = ()
    """What a user should know about how the file was read."""

    @property
    def edges(self) -> np.ndarray:
        """[2, E]: each undirected edge once."""
        return self.links.pairs


def _node(index: int) -> str:
    return f"node {index}"


def build(
    source: object,
    edges: Any,
    *,
    weights: Any = None,
    x: Any = None,
    y: Any = None,
    task: str | None = None,
    splits: Mapping[str, Any] | None = None,
    text: Any = None,
    class_names: Sequence[str] | None = None,
    nodes: int | None = None,
    notes: Sequence[str] = (),
    place: Place = _node,
    **rest: Any,
) -> GraphData:
    """Check a reader's arrays and bring them to one form. With `class_names`, y is in that form already."""
    nodes = _count_nodes(source, nodes, y=y, x=x, text=text, texts=rest.get("texts"))
    y, names = labels_from_array(source, y, nodes, task) if class_names is None else (np.asarray(y), class_names)
    links, edge_notes = clean_edges(source, np.asarray(edges), weights, nodes)
    return GraphData(
        nodes=nodes,
        links=links,
        x=None if x is None else checked_features(source, x, place),
        task=task or CLASSIFICATION,
        y=y.astype(np.int64) if y.ndim == 1 else y,
        class_names=tuple(names),
        roles=roles_from(source, splits, nodes, place) if splits else None,
        text=None if text is None else _dense_matrix(source, "text", np.asarray(text), place, allows_nan=False),
        notes=(*notes, *edge_notes),
        **rest,
    )


def with_class_names(source: object, data: GraphData, names: Sequence[str]) -> GraphData:
    """For labels that are numbers: `names` has the name of 0 first."""
    numbers = [int(number) for number in data.class_names]
    if max(numbers, default=0) >= len(names):
        raise DataError(f"{source}: has the label {max(numbers)}, and names only {len(names)} classes")
    return replace(data, class_names=tuple(names[number] for number in numbers))


def check_trainable(source: object, data: GraphData, place: Place = _node) -> None:
    """What training needs beyond what prediction does."""
    if data.task == REGRESSION:
        if len(np.unique(data.y[is_labelled(data.y)])) < 2:
            raise DataError(f"{source}: regression needs labels of at least two different values")
    elif (classes := len(data.class_names)) < 2:
        raise DataError(f"{source}: training needs labels of at least two classes, and there are {classes}")
    if data.roles is not None:
        check_roles(source, data.roles, data.y, place)


def checked_features(source: object, x: Any, place: Place = _node) -> Any:
    if not hasattr(x, "tocsr"):
        return _dense_matrix(source, "x", np.asarray(x), place, allows_nan=True).astype(np.float32, copy=False)
    import scipy.sparse as sp

    matrix = sp.csr_array(x, dtype=np.float32, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if len(broken := np.flatnonzero(np.isinf(matrix.data))):
        node = int(np.searchsorted(matrix.indptr, broken[0], "right")) - 1
        raise DataError(f"{source}, {place(node)}: `x` is not finite in column {matrix.indices[broken[0]]}")
    return matrix


def _count_nodes(source: object, stated: int | None, **arrays: Any) -> int:
    sizes = {
        name: rows.shape[0] if hasattr(rows, "tocsr") else len(rows)
        for name, rows in arrays.items()
        if rows is not None
    }
    if stated is not None:
        sizes["the graph"] = stated
    if len(set(sizes.values())) != 1 or not any(sizes.values()):
        found = ", ".join(f"{name} has {size}" for name, size in sizes.items()) or "there are no node arrays"
        raise DataError(f"{source}: every node needs one row in each array, but {found}")
    return int(next(iter(sizes.values())))


def _dense_matrix(source: object, name: str, values: np.ndarray, place: Place, allows_nan: bool) -> np.ndarray:
    if values.ndim != 2 or values.dtype.kind not in "biuf" or not values.shape[1]:
        raise DataError(f"{source}: `{name}` must be numbers shaped [nodes, width], not {values.dtype} {values.shape}")
    if values.dtype != np.float16:
        with np.errstate(over="ignore"):
            values = values.astype(np.float32, copy=False)
    for start in range(0, len(values), 8192):
        rows = values[start : start + 8192]
        broken = np.isinf(rows) if allows_nan else ~np.isfinite(rows)
        if broken.any():
            row, column = np.argwhere(broken)[0].tolist()
            value = rows[row, column]
            raise DataError(
                f"{source}, {place(start + row)}: `{name}` is {value} in column {column}; it must be finite"
            )
    return values
