"""New nodes, joined to a graph that a model knows."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dglmodels.data.edge_checks import clean_edges
from dglmodels.data.edges import BACKWARD, FORWARD, Edges
from dglmodels.data.graph import GraphData
from dglmodels.data.table_folder import FILE_KEYS, find_files
from dglmodels.data.tables import Columns, read_new_nodes
from dglmodels.errors import DataError


def attach(folder: Path, options: Mapping[str, Any], known: GraphData) -> tuple[GraphData, GraphData]:
    """The folder's nodes with their features, and the ids and edges of the whole graph, in which they come last.

    The folder's edges may name the known nodes too. `options` are the keys of `dataset`.
    """
    if not folder.is_dir():
        raise DataError(f"{folder}: the nodes to attach must be a folder with a node table and an edge table")
    columns = Columns(**{key: value for key, value in options.items() if key not in FILE_KEYS})
    known_ids = pa.array(np.arange(known.nodes)) if known.ids is None else known.ids
    new, edges, weights = read_new_nodes(*find_files(folder, options), columns, known_ids)
    known_edges, known_weights = _as_listed(known.links)
    if known_weights is not None and weights is None and edges.size:
        raise DataError(f"{folder}: the graph's edges have weights, so the new ones need them too")
    all_weights = None if known_weights is None else np.r_[known_weights, [] if weights is None else weights]
    ids = pa.array([*map(str, known_ids.to_pylist()), *new.ids.to_pylist()])
    links, _ = clean_edges(folder, np.c_[known_edges, edges], all_weights, len(ids))
    return new, GraphData(nodes=len(ids), links=links, ids=ids, y=np.full(len(ids), -1))


def _as_listed(links: Edges) -> tuple[np.ndarray, np.ndarray | None]:
    """The directed edges [2, E], with their weights in the file's unit."""
    assert links.directions is not None
    forward, backward = links.directions & FORWARD > 0, links.directions & BACKWARD > 0
    edges = np.c_[links.pairs[:, forward], links.pairs[::-1, backward]]
    if links.weights is None:
        return edges, None
    return edges, links.weight_unit * np.r_[links.weights[0, forward], links.weights[1, backward]].astype(np.float64)
