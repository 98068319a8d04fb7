"""Each class's k-means clusters of (ÂX + Â²X) / 2, and their means."""

from __future__ import annotations

import warnings

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from dglmodels.condensation.propagation import feature_matrix, smoothing_matrix
from dglmodels.data.scaling import SPARSE_BELOW, Matrix, dense_matrix
from dglmodels.nn.features import to_dense
from dglmodels.nn.layers import affine
from dglmodels.training.problem import Problem

_COMPONENTS = 256
_ROWS_FOR_COMPONENTS = 5000
_ROWS_FOR_A_CENTRE = 200


class Clusters:
    """Nodes are grouped by the features' leading components, and the centres are means of the whole features.

    Only the `visible` nodes shape the components.
    """

    def __init__(self, problem: Problem, budgets: np.ndarray, visible: np.ndarray, rng: np.random.Generator) -> None:
        self._problem, self._budgets, self._rng = problem, budgets, rng
        self._smoothing = smoothing_matrix(problem)
        self.one_hop = self._smoothing @ feature_matrix(problem)
        """ÂX, [N, d], on the host."""
        if sp.issparse(self.one_hop) and self.one_hop.nnz > SPARSE_BELOW * np.prod(self.one_hop.shape):
            self.one_hop = self.one_hop.toarray()
        elif sp.issparse(self.one_hop):
            self.one_hop.sort_indices()  # once, and not in every batch
        self.components = self._leading_components(visible)
        """X in fewer dimensions, [1, N, r]."""
        smooth = problem.graph.block.smooth
        once = smooth(self.components)
        self._points = smooth(once).add_(once)[0].cpu().numpy()

    def averages(self, nodes: np.ndarray, labels: np.ndarray, by_direction: bool) -> sp.csr_array:
        """[N', N]: a row averages a cluster. `by_direction` keeps the longest rows from taking a cluster each."""
        groups: list[np.ndarray] = []
        for label in np.flatnonzero(self._budgets):
            groups += self._groups(nodes[labels == label], self._budgets[label], by_direction)
        sizes = np.array([len(group) for group in groups])
        weights = np.repeat(1 / sizes, sizes).astype(np.float32)
        shape = len(groups), self._problem.graph.nodes
        return sp.csr_array((weights, np.concatenate(groups), np.r_[0, sizes.cumsum()]), shape=shape)

    def centres(self, averages: sp.csr_array) -> Tensor:
        """The clusters' means of (ÂX + Â²X) / 2, [N', d]."""
        return self._on_device((averages + averages @ self._smoothing) @ self.one_hop / 2)

    def unsmoothed_centres(self, averages: sp.csr_array) -> Tensor:
        """Their means of X. A large cluster has little noise left, and its neighbours would only blur it."""
        return self._on_device(averages @ feature_matrix(self._problem))

    def _on_device(self, rows: Matrix) -> Tensor:
        return torch.from_numpy(dense_matrix(rows)).to(self._problem.graph.device)

    def _groups(self, nodes: np.ndarray, count: int, by_direction: bool) -> list[np.ndarray]:
        """Where there are too few distinct nodes, groups repeat."""
        points = _at_unit_scale(self._points[nodes])
        if by_direction:
            points = normalize(points)
        sample = self._rng.permutation(len(nodes))[: _ROWS_FOR_A_CENTRE * count]
        k_means = KMeans(min(count, len(nodes)), n_init=1, random_state=self._seed())
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            assigned = k_means.fit(points[sample]).predict(points)
        groups = [nodes[assigned == cluster] for cluster in np.unique(assigned)]
        return [groups[place % len(groups)] for place in range(count)]

    def _leading_components(self, visible: np.ndarray) -> Tensor:
        x, device = self._problem.x, self._problem.graph.device
        if self._problem.inputs <= _COMPONENTS:
            return to_dense(x)
        rows = self.one_hop[self._rng.permutation(visible)[:_ROWS_FOR_COMPONENTS]]
        _, _, axes = randomized_svd(normalize(_at_unit_scale(rows)), _COMPONENTS, n_iter=2, random_state=self._seed())
        return affine(x, torch.from_numpy(np.ascontiguousarray(axes.T))[None].to(device), None, torch.float32)

    def _seed(self) -> int:
        return int(self._rng.integers(1 << 31))


def _at_unit_scale(rows: Matrix) -> Matrix:
    """scikit-learn takes very short rows for zero."""
    return rows / (abs(rows).max() or 1)
