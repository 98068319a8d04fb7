"""Features from the edges alone, for a graph whose nodes have none."""

from __future__ import annotations

import hashlib

import numpy as np
import scipy.sparse as sp

from dglmodels.data.edges import Edges
from dglmodels.data.graph import GraphData

_POSITIONS = 32
_SMOOTHING_ROUNDS = 12


def structural_features(data: GraphData) -> np.ndarray:
    """What kind of node each is, which carries over to other graphs, and where it lies, which does not."""
    adjacency = Edges(data.edges).adjacency(data.nodes).astype(np.float32)
    degrees = np.diff(adjacency.indptr).astype(np.float32)
    averaging = sp.diags_array(1 / np.maximum(degrees, 1)) @ adjacency
    return np.hstack([_degree_profile(degrees, adjacency, averaging), _positions(data, averaging)], dtype=np.float32)


def _degree_profile(degrees: np.ndarray, adjacency: sp.csr_array, averaging: sp.csr_array) -> np.ndarray:
    """The log degree; its mean, spread and maximum over the neighbours; and its mean two hops away."""
    own = np.log1p(degrees)
    mean = averaging @ own
    spread = np.sqrt(np.maximum(averaging @ own**2 - mean**2, 0))
    largest = (adjacency @ sp.diags_array(own)).max(axis=1).toarray().ravel()
    return np.stack([own, mean, spread, largest, averaging @ mean], 1)


def _positions(data: GraphData, averaging: sp.csr_array) -> np.ndarray:
    """Random signs, averaged over ever wider neighbourhoods, so that the nodes of a community come to agree.

    A node's signs are the bits of its id's hash, so they stay when the graph grows or its rows are reordered.
    """
    ids = map(str, range(data.nodes)) if data.ids is None else data.ids.to_pylist()
    hashes = b"".join(hashlib.blake2b(name.encode(), digest_size=_POSITIONS // 8).digest() for name in ids)
    positions = np.unpackbits(np.frombuffer(hashes, np.uint8)).reshape(-1, _POSITIONS) * np.float32(2) - 1
    for _ in range(_SMOOTHING_ROUNDS):
        positions = 0.25 * positions + 0.75 * (averaging @ positions)
    # Signs in a small component never fade, and would dwarf all the others.
    lengths = np.linalg.norm(positions, axis=1, keepdims=True)
    unit: np.ndarray = positions / np.maximum(lengths, 1e-30)
    return unit
