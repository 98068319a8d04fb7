"""Graphs and classes that a Python caller holds in memory. They are cached, and a study names them like files."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

_GRAPH_KEYS = ("graph", "path")


def as_file_values(value: Any) -> Any:
    """A study's mapping, or any value in it, with each graph or class replaced by what a file would say."""
    if isinstance(value, type):
        from study.usercode.saved_classes import name_of_class

        return name_of_class(value)
    if _is_graph(value):
        return _saved(value, {})
    if isinstance(value, list | tuple):
        return [as_file_values(item) for item in value]
    if not isinstance(value, Mapping):
        return value
    for key in _GRAPH_KEYS:
        if _is_graph(value.get(key)):
            return _saved(value[key], {name: item for name, item in value.items() if name != key})
    return {key: as_file_values(item) for key, item in value.items()}


def _is_graph(value: Any) -> bool:
    if isinstance(value, Mapping) and not hasattr(value, "adj"):
        return any(hasattr(value.get(key), "shape") for key in ("edges", "edge_index"))
    return any(hasattr(value, name) for name in ("ndata", "edge_index", "adj"))


def _saved(graph: Any, keys: dict[str, Any]) -> dict[str, Any]:
    from study.data.dataset import data_errors
    from study.data.graph_files import save_arrays, save_networkx

    with data_errors():
        if isinstance(graph, Mapping):
            keys |= {key: graph[key] for key in ("name", "task") if key in graph}
        is_networkx = hasattr(graph, "is_multigraph") and not hasattr(graph, "ndata")
        path = save_networkx(graph) if is_networkx else save_arrays(graph, keys)
    return {"path": str(path), "name": f"graph-{path.name[:6]}"} | keys
