"""A data set in memory, and the checks that every reader's result passes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dglmodels.errors import DataError

ROLES = ("train", "val", "test")
"""A node's role is 1 + its index here, or 0 for none."""


@dataclass(frozen=True, kw_only=True)
class GraphData:
    nodes: int
    edges: np.ndarray
    """[2, E]: each undirected edge once, sorted, without self-loops."""
    x: np.ndarray | None = None
    y: np.ndarray
    """Classes from 0, or -1 for no label."""
    class_names: tuple[str, ...] = ()
    roles: np.ndarray | None = None
    texts: Sequence[str] | None = None
    text: np.ndarray | None = None
    """Embeddings that come with the data."""
    ids: Any = None
    """Anything with `to_pylist`; None where nodes are just numbered."""
    feature_names: tuple[str, ...] = ()
    notes: tuple[str, ...] = field(default=())
    """What a user should know about how the file was read."""


def _node(index: int) -> str:
    return f"node {index}"


def build(
    source: object,
    edges: Any,
    *,
    x: Any = None,
    y: Any = None,
    splits: Mapping[str, Any] | None = None,
    text: Any = None,
    class_names: Sequence[str] | None = None,
    notes: Sequence[str] = (),
    place: Callable[[int], str] = _node,
    **rest: Any,
) -> GraphData:
    """Check a reader's arrays and bring them to one form. `place` says where a node stands in the file."""
    sizes = {
        name: len(v) for name, v in (("y", y), ("x", x), ("text", text), ("texts", rest.get("texts"))) if v is not None
    }
    if len(set(sizes.values())) != 1 or not any(sizes.values()):
        found = ", ".join(f"{name} has {size}" for name, size in sizes.items()) or "there are no node arrays"
        raise DataError(f"{source}: every node needs one row in each array, but {found}")
    nodes = next(iter(sizes.values()))
    classes, names = _classes(source, y, nodes) if class_names is None else (np.asarray(y), tuple(class_names))
    clean, cleaning = _clean_edges(source, np.asarray(edges), nodes)
    return GraphData(
        nodes=nodes,
        edges=clean,
        x=None if x is None else _matrix(source, "x", np.asarray(x), place).astype(np.float32, copy=False),
        y=classes.astype(np.int64),
        class_names=names,
        roles=_roles(source, splits, classes, place) if splits else None,
        text=None if text is None else _matrix(source, "text", np.asarray(text), place),
        notes=(*notes, *cleaning),
        **rest,
    )


def _matrix(source: object, name: str, values: np.ndarray, place: Callable[[int], str]) -> np.ndarray:
    if values.ndim != 2 or values.dtype.kind not in "biuf" or not values.shape[1]:
        raise DataError(f"{source}: `{name}` must be numbers shaped [nodes, width], not {values.dtype} {values.shape}")
    if values.dtype != np.float16:
        with np.errstate(over="ignore"):
            values = values.astype(np.float32, copy=False)
    for start in range(0, len(values), 8192):
        broken = ~np.isfinite(values[start : start + 8192])
        if broken.any():
            row, column = np.argwhere(broken)[0]
            value = values[start + row, column]
            raise DataError(
                f"{source}, {place(start + row)}: `{name}` is {value} in column {column}; it must be finite"
            )
    return values


def _classes(source: object, y: Any, nodes: int) -> tuple[np.ndarray, tuple[str, ...]]:
    """Number the labels in sorted order. A negative number, NaN or an empty name is no label."""
    classes = np.full(nodes, -1)
    if y is None:
        return classes, ()
    y = np.asarray(y)
    if y.size != nodes:
        raise DataError(f"{source}: `y` must hold one class for each node, not the shape {y.shape}")
    y = y.reshape(nodes)
    if y.dtype.kind in "US":
        y = y.astype(str)
        known = y != ""
    else:
        known = y >= 0
        if (y[known] % 1).any():
            node = np.flatnonzero(known)[np.flatnonzero(y[known] % 1)[0]]
            raise DataError(f"{source}, node {node}: the label {y[node]} is not a whole number")
        y = np.where(known, y, -1).astype(np.int64)
    names, classes[known] = np.unique(y[known], return_inverse=True)
    return classes, tuple(map(str, names))


def _roles(source: object, splits: Mapping[str, Any], y: np.ndarray, place: Callable[[int], str]) -> np.ndarray:
    roles = np.zeros(len(y), dtype=np.int8)
    for role, name in enumerate(ROLES, 1):
        members = np.asarray(splits.get(name, ()))
        if members.ndim != 1:
            raise DataError(
                f"{source}: `{name}` must be one list of node ids or one mask, not the shape {members.shape}"
            )
        if len(members) == len(y) and np.isin(members, (0, 1)).all():
            members = np.flatnonzero(members)
        if len(members) and (members.dtype.kind not in "iu" or members.min() < 0 or members.max() >= len(y)):
            raise DataError(f"{source}: `{name}` must hold node ids from 0 to {len(y) - 1}, or be a mask of {len(y)}")
        members = members.astype(np.int64)
        if roles[members].any():
            node = members[roles[members] > 0].min()
            raise DataError(f"{source}, {place(node)}: this node is in both `{ROLES[roles[node] - 1]}` and `{name}`")
        roles[members] = role
    return roles


def check_trainable(source: object, data: GraphData, place: Callable[[int], str] = _node) -> None:
    """What training needs beyond what prediction does."""
    if len(data.class_names) < 2:
        raise DataError(
            f"{source}: training needs labels of at least two classes, and there are {len(data.class_names)}"
        )
    if data.roles is None:
        return
    for role, name in enumerate(ROLES, 1):
        if not (data.roles == role).any():
            raise DataError(f"{source}: no node is in the `{name}` split. Fill it, or leave all three splits out")
    unlabelled = np.flatnonzero((data.roles > 0) & (data.y < 0))
    if len(unlabelled):
        name = ROLES[data.roles[unlabelled[0]] - 1]
        raise DataError(f"{source}, {place(unlabelled[0])}: this node is in the `{name}` split but has no label")


def _clean_edges(source: object, edges: np.ndarray, nodes: int) -> tuple[np.ndarray, list[str]]:
    if not edges.size:
        edges = np.zeros((2, 0), dtype=np.int64)
    if edges.ndim != 2 or 2 not in edges.shape or (edges.dtype.kind not in "iu" and (edges % 1).any()):
        raise DataError(f"{source}: `edges` must be whole numbers shaped [2, E], not {edges.dtype} {edges.shape}")
    edges = edges if len(edges) == 2 else edges.T
    if edges.size and (edges.min() < 0 or edges.max() >= nodes):
        edge = np.flatnonzero(((edges < 0) | (edges >= nodes)).any(0))[0]
        raise DataError(f"{source}, edge {edge}: {edges[:, edge].tolist()} names a node outside 0 to {nodes - 1}")
    start, end = edges[:, edges[0] != edges[1]].astype(np.int64)
    # One sort finds repeats and reverses alike: the pair is the key, and the direction its last bit.
    directed = _distinct(np.sort((np.minimum(start, end) * nodes + np.maximum(start, end)) * 2 + (start > end)))
    pairs = _distinct(directed >> 1)
    clean = np.stack(np.divmod(pairs, nodes))
    counts = {
        "one-way edges were made two-way": 2 * len(pairs) - len(directed),
        "repeated edges were merged": len(start) - len(directed),
        "self-loops were dropped": edges.shape[1] - len(start),
        "nodes have no edge": int((np.bincount(clean.ravel(), minlength=nodes) == 0).sum()),
    }
    found = [f"{count:,} {what}" for what, count in counts.items() if count]
    return clean, ["; ".join(found)] if found else []


def _distinct(ordered: np.ndarray) -> np.ndarray:
    kept: np.ndarray = ordered[np.diff(ordered, prepend=-1) != 0]
    return kept
