"""Edges in one form: each linked pair of nodes once, with the directions and the weights that the file gave it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

FORWARD, BACKWARD = 1, 2
"""The bits of a pair's directions: from its lower node to its higher one, and back."""


@dataclass(frozen=True)
class Edges:
    pairs: np.ndarray
    """[2, E], sorted, with the lower node first and no self-loops."""
    directions: np.ndarray | None = None
    """[E]. It is needed only to keep the directions apart."""
    weights: np.ndarray | None = None
    """[2, E], forwards and backwards. A direction that a pair lacks has 0."""
    weight_unit: float = 1
    """A weight times this is the one in the file."""

    def only(self, kept: np.ndarray) -> Edges:
        return Edges(
            self.pairs[:, kept],
            None if self.directions is None else self.directions[kept],
            None if self.weights is None else self.weights[:, kept],
        )

    def adjacency(self, nodes: int, direction: str = "undirected") -> Any:
        """A CSR array whose row i holds the nodes that i hears from. Weights are scaled to a mean of 1.

        With `in` and `both` those are the sources of its edges, and with `out` their targets. Undirected, a pair that
        has two weights gets their mean.
        """
        import scipy.sparse as sp  # it takes long to import, and planning does not need it

        low, high = self.pairs.astype(np.int32)
        if self.weights is not None:
            forward, backward = self.weights
        elif direction == "undirected" or self.directions is None:
            forward = backward = np.ones(len(low), dtype=bool)
        else:
            forward, backward = self.directions & FORWARD > 0, self.directions & BACKWARD > 0
        if direction == "undirected" and self.weights is not None:
            forward = backward = (forward + backward) / np.maximum((self.weights > 0).sum(0), 1)
        if direction == "out":
            forward, backward = backward, forward
        values, places = np.concatenate([forward, backward]), (np.r_[high, low], np.r_[low, high])
        matrix = sp.csr_array((values, places), shape=(nodes, nodes))
        matrix.eliminate_zeros()
        if self.weights is not None and matrix.nnz:
            matrix = (matrix / matrix.data.mean(dtype=np.float64)).astype(np.float32)
        return matrix
