"""From a reader's list of edges to `Edges`."""

from __future__ import annotations

from typing import Any

import numpy as np

from dglmodels.data.edges import BACKWARD, FORWARD, Edges
from dglmodels.errors import DataError

WEIGHT_RULE = "A weight is a number from 0 up. `weight: false` under `dataset` leaves the weights out"


def clean_edges(source: object, edges: np.ndarray, weights: Any, nodes: int) -> tuple[Edges, list[str]]:
    """Self-loops are dropped, and the weights of repeated edges add up. Also returns notes on what was found."""
    edges = _as_two_rows(source, edges, nodes)
    is_link = edges[0] != edges[1]
    start, end = edges[:, is_link].astype(np.int64)
    # One sort finds repeats and reverses alike: the pair is the key, and the direction its last bit.
    keys = (np.minimum(start, end) * nodes + np.maximum(start, end)) * 2 + (start > end)
    directed = _distinct(np.sort(keys))
    pair_keys = _distinct(directed >> 1)
    pair_of_edge = np.cumsum(np.diff(directed >> 1, prepend=-1) != 0) - 1
    directions = np.bincount(pair_of_edge, np.where(directed & 1, BACKWARD, FORWARD), len(pair_keys)).astype(np.uint8)
    by_direction, unit = None, 1.0
    if weights is not None:
        places = (keys & 1) * len(pair_keys) + np.searchsorted(pair_keys, keys >> 1)
        summed = np.bincount(places, _checked_weights(source, weights, len(is_link))[is_link], 2 * len(pair_keys))
        unit = float(summed.max(initial=0)) or 1.0
        by_direction = (summed / unit).astype(np.float32).reshape(2, -1)
    pairs = np.stack(np.divmod(pair_keys, nodes))
    counts = {
        "one-way edges were made two-way, unless data.direction is set": 2 * len(pair_keys) - len(directed),
        "repeated edges were merged": len(start) - len(directed),
        "self-loops were dropped": edges.shape[1] - len(start),
        "nodes have no edge": int((np.bincount(pairs.ravel(), minlength=nodes) == 0).sum()),
    }
    found = [f"{count:,} {what}" for what, count in counts.items() if count]
    return Edges(pairs, directions, by_direction, unit), ["; ".join(found)] if found else []


def _as_two_rows(source: object, edges: np.ndarray, nodes: int) -> np.ndarray:
    if not edges.size:
        return np.zeros((2, 0), dtype=np.int64)
    is_whole = edges.dtype.kind in "iu" or (edges.dtype.kind == "f" and not (edges % 1).any())
    if edges.ndim != 2 or 2 not in edges.shape or not is_whole:
        raise DataError(f"{source}: `edges` must be whole numbers shaped [2, E], not {edges.dtype} {edges.shape}")
    edges = edges if len(edges) == 2 else edges.T
    if edges.min() < 0 or edges.max() >= nodes:
        edge = np.flatnonzero(((edges < 0) | (edges >= nodes)).any(0))[0]
        raise DataError(f"{source}, edge {edge}: {edges[:, edge].tolist()} names a node outside 0 to {nodes - 1}")
    return edges


def _checked_weights(source: object, weights: Any, count: int) -> np.ndarray:
    values = np.asarray(weights)
    if values.size != count or values.dtype.kind not in "biuf":
        raise DataError(f"{source}: `weight` must hold a number for each of the {count} edges, not {values.shape}")
    values = values.reshape(count).astype(np.float64)
    if len(bad := np.flatnonzero(~(np.isfinite(values) & (values >= 0)))):
        raise DataError(f"{source}, edge {bad[0]}: the weight is {values[bad[0]]:g}. {WEIGHT_RULE}")
    return values


def _distinct(ordered: np.ndarray) -> np.ndarray:
    kept: np.ndarray = ordered[np.diff(ordered, prepend=-1) != 0]
    return kept
