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
    """Ascending: the k smallest, then the k largest."""
    vectors: Tensor
    """[n, 2k]"""

    def choose(self, count: int, low_share: float) -> Tensor:
        """Indices of the ceil(count * low_share) smallest pairs, and of the rest from the largest end."""
        if count > len(self.values) // 2:
            raise ValueError(f"{count} eigenvectors are more than the {len(self.nodes)} nodes of the largest component")
        low = ceil(round(count * low_share, 9))  # 0.55 * 100 is 55.00000000000001
        return torch.from_numpy(np.r_[:low, len(self.values) - (count - low) : len(self.values)]).to(self.values.device)


def find_spectrum(task: Task) -> Output:
    found = solve(task.pack.graph, task.params["distill.eigenpairs"], task.pack.visible_nodes)
    return Output(metrics={"component_nodes": len(found.nodes)}, tensors=vars(found))


def laplacian(adjacency: sp.csr_array) -> sp.csr_array:
    normalized = Graph(adjacency).block.normalized.matrix
    return (sp.eye_array(adjacency.shape[0], format="csr") - normalized).tocsr()


def solve(graph: Graph, pairs: int, among: np.ndarray | None = None, dense_below: int = DENSE_BELOW) -> Spectrum:
    """`pairs` eigenpairs at each end, or all that there are. `among` restricts the graph to some nodes."""
    forbid_tf32()  # under it the eigensolver does not converge
    nodes = largest_component(graph.adjacency, among)
    pairs = min(pairs, len(nodes))
    matrix = laplacian(graph.adjacency[nodes][:, nodes])
    operator = Sparse(matrix, graph.device)
    if len(nodes) < dense_below or len(nodes) < 4 * pairs:
        values, vectors = _dense_ends(graph.adjacency[nodes][:, nodes], pairs, graph.device)
    else:
        low_values, low_vectors = lowest_eigenpairs(matrix, pairs, graph.device)
        mirrored = (2 * sp.eye_array(len(nodes), format="csr") - matrix).tocsr()
        high_values, high_vectors = lowest_eigenpairs(mirrored, pairs, graph.device, seed=1)
        values = torch.cat([low_values, 2 - high_values.flip(0)])
        vectors = torch.cat([low_vectors, high_vectors.flip(1)], 1)
        if values[pairs] - values[pairs - 1] < 0.1:  # the ends may lie in one eigenspace, as a star's do
            vectors = torch.linalg.qr(vectors).Q.contiguous()
    worst = float(residuals(operator, values, vectors).max())
    if not worst < 2 * TOLERANCE:
        raise ArithmeticError(f"the eigenpairs are inexact: a residual is {worst:.1e}")
    return Spectrum(torch.from_numpy(nodes).to(graph.device), values, vectors)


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
