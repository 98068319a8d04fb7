"""Eigenpairs at both ends of the normalised Laplacian I - Â, on the largest connected component."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from dglmodels.data.components import largest_component
from dglmodels.kernels.eigensolver import TOLERANCE, lowest_eigenpairs, residuals
from dglmodels.kernels.hardware import forbid_tf32
from dglmodels.kernels.sparse import Sparse
from dglmodels.nn.block import row_sums
from dglmodels.nn.graph import Graph
from dglmodels.spec.output import Output
from dglmodels.task import Task

DENSE_BELOW = 3000
_SAME_EIGENVALUE = 1e-9


@dataclass(frozen=True)
class Spectrum:
    nodes: Tensor
    """The component's nodes, [n]."""
    values: Tensor
    """Ascending: the k smallest, then the k largest if they were asked for."""
    vectors: Tensor
    """[n, k or 2k]"""

    def choose(self, count: int, low_share: float) -> Tensor:
        """Indices of the ceil(count * low_share) smallest pairs, and of the rest from the largest end."""
        if count > len(self.nodes):
            raise ValueError(f"{count} eigenvectors are more than the {len(self.nodes)} nodes of the largest component")
        low = ceil(round(count * low_share, 9))  # 0.55 * 100 is 55.00000000000001
        return torch.from_numpy(np.r_[:low, len(self.values) - (count - low) : len(self.values)]).to(self.values.device)


def find_spectrum(task: Task) -> Output:
    pairs, high_end = task.params["distill.eigenpairs"], task.params["spectrum.high_end"]
    found = solve(task.pack.graph, pairs, task.pack.visible_nodes, high_end)
    return Output(metrics={"component_nodes": len(found.nodes)}, tensors=vars(found))


def laplacian(adjacency: sp.csr_array) -> sp.csr_array:
    normalized = Graph(adjacency).block.normalized.matrix
    return (sp.eye_array(adjacency.shape[0], format="csr") - normalized).tocsr()


def solve(
    graph: Graph, pairs: int, among: np.ndarray | None = None, high_end: bool = True, dense_below: int = DENSE_BELOW
) -> Spectrum:
    """`pairs` eigenpairs at each end, or all that there are. `among` restricts the graph to some nodes."""
    forbid_tf32()  # under it the eigensolver does not converge
    nodes = largest_component(graph.adjacency, among)
    pairs = min(pairs, len(nodes))
    adjacency = graph.adjacency if len(nodes) == graph.nodes else graph.adjacency[nodes][:, nodes]
    matrix = laplacian(adjacency)
    if len(nodes) < dense_below or len(nodes) < 4 * pairs:
        values, vectors = _dense_ends(adjacency, pairs, graph.device)
        if not high_end:
            values, vectors = values[:pairs], vectors[:, :pairs].contiguous()
    else:
        values, vectors = lowest_eigenpairs(matrix, pairs, graph.device)
        if high_end:
            values, vectors = _with_high_end(matrix, values, vectors)
    worst = float(residuals(Sparse(matrix, graph.device), values, vectors).max())
    if not worst < 2 * TOLERANCE:
        raise ArithmeticError(f"the eigenpairs are inexact: a residual is {worst:.1e}")
    return Spectrum(torch.from_numpy(nodes).to(graph.device), values, vectors)


def _with_high_end(matrix: sp.csr_array, low_values: Tensor, low_vectors: Tensor) -> tuple[Tensor, Tensor]:
    pairs = len(low_values)
    mirrored = (2 * sp.eye_array(matrix.shape[0], format="csr") - matrix).tocsr()
    high_values, high_vectors = lowest_eigenpairs(mirrored, pairs, low_values.device, seed=1)
    values = torch.cat([low_values, 2 - high_values.flip(0)])
    vectors = torch.cat([low_vectors, high_vectors.flip(1)], 1)
    if values[pairs] - values[pairs - 1] < 0.1:  # the ends may lie in one eigenspace, as a star's do
        vectors = torch.linalg.qr(vectors).Q.contiguous()
    return values, vectors


def _dense_ends(adjacency: sp.csr_array, pairs: int, device: torch.device) -> tuple[Tensor, Tensor]:
    size = adjacency.shape[0]
    # Built in float64, since rounding would split repeated eigenvalues at random.
    scale = torch.from_numpy((row_sums(adjacency) + 1.0) ** -0.5).to(device)
    matrix = torch.from_numpy(adjacency.toarray()).to(device, torch.float64).fill_diagonal_(1)
    matrix.mul_(-scale[:, None]).mul_(scale)
    # On a CPU, NumPy's LAPACK takes half the time of torch's.
    values, vectors = (
        map(torch.from_numpy, np.linalg.eigh(matrix.numpy())) if matrix.is_cpu else torch.linalg.eigh(matrix)
    )
    values += 1
    # LAPACK's basis of a repeated eigenvalue, and every sign, is arbitrary. Projecting fixed vectors is not.
    space = np.r_[0, np.cumsum(np.diff(values.cpu().numpy()) > _SAME_EIGENVALUE)]
    keep = np.r_[:pairs, size - pairs : size]
    for which in np.unique(space[keep]):
        columns = torch.from_numpy(np.flatnonzero(space == which)).to(device)
        probes = torch.from_numpy(np.random.default_rng(0).standard_normal((len(columns), size))).to(device)
        turn, triangle = torch.linalg.qr((probes @ vectors[:, columns]).T)
        vectors[:, columns] = vectors[:, columns] @ (turn * triangle.diagonal().sign())
    return values[keep].float(), vectors[:, keep].float()
