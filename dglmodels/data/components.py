"""Connected components."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components


def one_way_adjacency(pairs: np.ndarray, nodes: int) -> sp.csr_array:
    """All that `largest_component` needs."""
    return sp.csr_array((np.ones(pairs.shape[1], dtype=bool), tuple(pairs)), shape=(nodes, nodes))


def largest_component(adjacency: sp.csr_array, among: np.ndarray | None = None) -> np.ndarray:
    """Its nodes, in the whole graph or `among` some nodes. Of equally large ones, that with the lowest node."""
    nodes = np.arange(adjacency.shape[0]) if among is None else among
    within = adjacency if among is None else adjacency[among][:, among]
    _, component = connected_components(within, directed=False)
    chosen: np.ndarray = nodes[component == np.bincount(component).argmax()]
    return chosen
