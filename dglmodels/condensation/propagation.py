"""Products with the real features that keep sparse ones sparse. They are made on the host."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp
from torch import Tensor

from dglmodels.data.scaling import Matrix, dense_matrix
from dglmodels.training.problem import Problem


def feature_matrix(problem: Problem) -> Matrix:
    """X, [N, d]."""
    x = problem.x
    return x[0].cpu().numpy() if isinstance(x, Tensor) else x.matrix.matrix


def smoothing_matrix(problem: Problem) -> sp.csr_array:
    """Â, [N, N]."""
    return problem.graph.block.normalized.matrix


def propagated_rows(problem: Problem, nodes: np.ndarray, hop_weights: tuple[float, float, float]) -> np.ndarray:
    """Some rows of w₀X + w₁ÂX + w₂Â²X, [n, d]."""
    smoothing, x = smoothing_matrix(problem), feature_matrix(problem)
    first_hop = smoothing[nodes]
    neighbours = np.unique(first_hop.indices)
    hops = x[nodes], first_hop @ x, first_hop[:, neighbours] @ (smoothing[neighbours] @ x)
    return dense_matrix(sum(weight * hop for weight, hop in zip(hop_weights, hops)))
