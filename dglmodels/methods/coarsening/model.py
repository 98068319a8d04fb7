"""Merging neighbourhoods, level by level, so that the lowest eigenvectors of the Laplacian vary least within them."""

from __future__ import annotations

import heapq
from math import ceil, sqrt

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import connected_components

from dglmodels.condensation.small_graph import SmallGraph
from dglmodels.kernels.eigensolver import lowest_eigenpairs
from dglmodels.methods.coarsening import SMALLEST_COMPONENT
from dglmodels.nn.features import SparseFeatures
from dglmodels.nn.graph import normalize_dense
from dglmodels.training.problem import Problem

PRESERVED_EIGENVECTORS = 10
LEVELS = 10
_MANY_EDGES = 2000


def coarsen(problem: Problem, size: int, among: np.ndarray | None = None) -> SmallGraph:
    """Shrink every component of over 10 nodes by one ratio. The result can be larger than `size`.

    A group is labelled if its training members all share a class. Its features are all its members' mean:
    the coarsening matrix would scale them by the root of its size, unlike those that the model is scored on.
    """
    graph = problem.graph
    nodes = np.arange(graph.nodes) if among is None else among
    adjacency = graph.adjacency[nodes][:, nodes].astype(np.float64)
    _, component = connected_components(adjacency)
    parts = [np.flatnonzero(component == c) for c in np.flatnonzero(np.bincount(component) >= SMALLEST_COMPONENT)]
    if not parts:
        raise ValueError(f"no connected component has {SMALLEST_COMPONENT} nodes or more")
    shrunk = [_shrink(adjacency[part][:, part], ceil(len(part) * size / len(nodes))) for part in parts]
    groups, kept = (sp.block_diag(shrunk, format="csr") > 0).astype(np.float64), nodes[np.concatenate(parts)]

    train = problem.labels.train
    labelled = np.zeros((graph.nodes, problem.labels.classes))
    labelled[train.rows[0].cpu().numpy(), train.y[0].cpu().numpy()] = 1
    votes = groups @ labelled[kept]
    y = np.where((votes > 0).sum(1) == 1, votes.argmax(1), -1)
    if (y < 0).all():
        raise ValueError(f"each of the {len(y)} groups mixes classes or has no training node: ask for more nodes")
    # Two groups are linked by the mean weight of the edges between them.
    within = graph.adjacency[kept][:, kept]
    weights, counts = ((groups @ edges @ groups.T).toarray() for edges in (within, within > 0))
    linked = weights / np.maximum(counts, 1)
    np.fill_diagonal(linked, 0)
    x = problem.x
    sums = (groups @ x.matrix.matrix[kept]).toarray() if isinstance(x, SparseFeatures) else groups @ x[0].numpy()[kept]
    return SmallGraph(
        normalize_dense(torch.from_numpy(linked).float()[None])[0],
        torch.from_numpy(sums / groups.sum(1)[:, None]).float(),
        torch.from_numpy(y),
    )


def _shrink(weights: sp.csr_array, target: int) -> sp.csr_array:
    """The coarsening matrix [groups, nodes] of one component."""
    mapping = sp.eye_array(weights.shape[0], format="csr")
    basis = _scaled_eigenvectors(weights)
    for _ in range(LEVELS):
        size = weights.shape[0]
        if size <= target:
            break
        # Rescaled so that every direction of the preserved subspace has unit energy on this level.
        energies, turn = np.linalg.eigh(basis.T @ (_laplacian(weights) @ basis))
        sound = energies > 1e-10
        subspace = basis @ (turn[:, sound] * energies[sound] ** -0.5)
        group = _contract(weights, subspace, min(size - target, int(0.99 * size)))
        members = sp.csr_array((np.ones(size), (group, np.arange(size))))
        level = sp.diags_array(members.sum(1) ** -0.5) @ members
        with_loops = members @ weights @ members.T
        weights = (with_loops - sp.diags_array(with_loops.diagonal())).tocsr().sorted_indices()
        mapping, basis = level @ mapping, level @ basis
    return mapping


def _laplacian(weights: sp.csr_array) -> sp.csr_array:
    return (sp.diags_array(weights.sum(1)) - weights).tocsr()


def _scaled_eigenvectors(weights: sp.csr_array) -> np.ndarray:
    """The lowest eigenvectors of D - A, less the constant one, each divided by the root of its eigenvalue."""
    laplacian = _laplacian(weights)
    if weights.shape[0] < 3000:
        values, vectors = np.linalg.eigh(laplacian.toarray())
    else:
        degree = laplacian.diagonal().max()
        found = lowest_eigenpairs(laplacian / degree, PRESERVED_EIGENVECTORS, torch.device("cpu"))
        values, vectors = found[0].double().numpy() * degree, found[1].double().numpy()
    scaled: np.ndarray = (
        vectors[:, 1:PRESERVED_EIGENVECTORS] * np.maximum(values[1:PRESERVED_EIGENVECTORS], 1e-10) ** -0.5
    )
    return scaled


def _contract(weights: sp.csr_array, subspace: np.ndarray, removals: int) -> np.ndarray:
    """Each node's group. Neighbourhoods are merged greedily, those first on which the subspace varies least."""
    cost, neighbors = _Variation(weights, subspace), np.split(weights.indices, weights.indptr[1:-1])
    candidates = [np.concatenate([around, [node]]) for node, around in enumerate(neighbors)]
    queue = [(cost(nodes), centre) for centre, nodes in enumerate(candidates) if len(nodes) > 1]
    heapq.heapify(queue)
    group, taken = np.arange(len(neighbors)), np.zeros(len(neighbors), dtype=bool)
    while queue and removals > 0:
        _, centre = heapq.heappop(queue)
        nodes = candidates[centre]
        free = nodes[~taken[nodes]]
        if len(free) == len(nodes) and len(nodes) - 1 <= removals:
            taken[nodes], group[nodes] = True, nodes[0]
            removals -= len(nodes) - 1
        elif 1 < len(free) < len(nodes):
            candidates[centre] = free
            heapq.heappush(queue, (cost(free), centre))
    numbered: np.ndarray = np.unique(group, return_inverse=True)[1]
    return numbered


class _Variation:
    """How much the subspace varies within a set of nodes, for each node that merging the set removes.

    That is the norm of Σ_i 2 d_i c_i c_iᵀ - Σ_ij w_ij (c_i + c_j) (c_i + c_j)ᵀ, over the set's nodes and edges, where c
    are its centred rows of the subspace.
    """

    def __init__(self, weights: sp.csr_array, subspace: np.ndarray) -> None:
        self._subspace, self._twice_degrees = subspace, 2 * weights.sum(1)
        # Each edge is listed once, at its end with fewer neighbours, so that a hub's list is short.
        rank = np.diff(weights.indptr).argsort(kind="stable").argsort()
        edges = weights.tocoo()
        is_upward = rank[edges.row] < rank[edges.col]
        self._sources, self._targets, self._weights = (each[is_upward] for each in (edges.row, edges.col, edges.data))
        self._counts = np.bincount(self._sources, minlength=len(rank))
        self._ends = self._counts.cumsum()
        self._targets_by_node = np.split(self._targets, self._ends[:-1])
        self._is_member, self._place = np.zeros(len(rank), dtype=bool), np.zeros(len(rank), dtype=np.int32)

    def __call__(self, nodes: np.ndarray) -> float:
        rows = self._subspace.take(nodes, 0)
        mean = rows.sum(0) / len(nodes)
        centred = rows - mean
        energy = (centred.T * self._twice_degrees[nodes]) @ centred
        inner = self._inner_edges(nodes)
        sources, targets, weights = self._sources[inner], self._targets[inner], self._weights[inner]
        if len(inner) < _MANY_EDGES:
            pairs = self._subspace.take(sources, 0) + self._subspace.take(targets, 0) - 2 * mean
            energy -= (pairs.T * weights) @ pairs
        else:  # the same sum without a row for each edge, for the nearly complete graphs of late levels
            self._place[nodes] = np.arange(len(nodes))
            edges = sp.coo_array((weights, (self._place[sources], self._place[targets])), shape=(len(nodes),) * 2)
            across = centred.T @ (edges @ centred)
            energy -= (centred.T * (edges.sum(0) + edges.sum(1))) @ centred + across + across.T
        return sqrt(np.vdot(energy, energy)) / (len(nodes) - 1)

    def _inner_edges(self, nodes: np.ndarray) -> np.ndarray:
        targets = np.concatenate([self._targets_by_node[node] for node in nodes.tolist()])
        self._is_member[nodes] = True
        (hits,) = self._is_member.take(targets).nonzero()
        self._is_member[nodes] = False
        own_ends = self._counts[nodes].cumsum()
        edges: np.ndarray = hits + (self._ends[nodes] - own_ends)[own_ends.searchsorted(hits, "right")]
        return edges
