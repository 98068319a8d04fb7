"""A node's surroundings. A draw depends on the seed and the node alone, so every stage and shard makes the same."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp

from dglmodels.task import Task


def visible_nodes(task: Task) -> np.ndarray:
    """Those that training without labels may read."""
    visible = task.pack.visible_nodes
    return np.arange(task.pack.graph.nodes) if visible is None else visible


class Surroundings:
    def __init__(self, task: Task) -> None:
        self.adjacency: sp.csr_array = task.pack.graph.adjacency
        self._seed = task.seed

    def neighbours(self, node: int) -> np.ndarray:
        found: np.ndarray = self.adjacency.indices[self.adjacency.indptr[node] : self.adjacency.indptr[node + 1]]
        return found

    def rings(self, node: int, hops: int, most: int) -> list[np.ndarray]:
        """For each distance from 1, at most so many of the nodes that the last ring reaches for the first time."""
        rng, seen, ring, rings = self._rng(node), np.array([node]), np.array([node]), []
        for _ in range(hops):
            reached = np.setdiff1d(np.concatenate([seen[:0], *map(self.neighbours, ring.tolist())]), seen)
            ring, seen = rng.permutation(reached)[:most], np.concatenate([seen, reached])
            rings.append(ring)
        return rings

    def within(self, node: int, hops: int, most: int) -> np.ndarray:
        """The node, and then its rings."""
        return np.concatenate([[node], *self.rings(node, hops, most)])

    def walk(self, node: int, steps: int, restart_chance: float) -> np.ndarray:
        """The distinct nodes of a random walk, its start first."""
        visited = [node]
        for restart, turn in self._rng(node).random((steps, 2)):
            choices = self.neighbours(visited[-1])
            visited.append(node if restart < restart_chance or not len(choices) else choices[int(turn * len(choices))])
        return np.array(list(dict.fromkeys(visited)))

    def _rng(self, node: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, node])
