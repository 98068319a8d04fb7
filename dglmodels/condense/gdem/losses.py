"""GDEM's three losses.

They read the synthetic features X' [M, N', d] only through X'X'ᵀ and X' times the targets, so a step on the basis
never touches anything d wide. The basis U' [M, N', N'] is padded with zero columns beyond a member's K.
The published weights hold only with these divisors.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dglmodels.condense.gdem.spectrum import Spectrum
from dglmodels.core.dense import matmul
from dglmodels.core.features import feature_rows
from dglmodels.core.layers import affine
from dglmodels.core.problem import Problem

_TINY = 1e-24


@dataclass(frozen=True)
class RealTargets:
    """What the synthetic graph must match."""

    values: Tensor
    """Λ, [M, N']."""
    used: Tensor
    """1 for a member's K eigenvectors, 0 for padding, [M, N']."""
    directions: Tensor
    """z_k = n(u_kᵀ X) for each eigenvector, then h_c = n(the class mean of U (I - Λ) Uᵀ X): [M, N' + C, d]."""

    @staticmethod
    def of(problem: Problem, spectra: Sequence[Spectrum], chosen: Sequence[Tensor], size: int) -> RealTargets:
        """A class with no training node in the largest component has h_c = 0, and so no pull on L_d."""
        train, classes = problem.labels.train, problem.labels.classes
        projections: dict[int, Tensor] = {}
        values, used, directions = [], [], []
        for spectrum, keep, rows, labels in zip(spectra, chosen, train.rows, train.classes):
            if id(spectrum) not in projections:
                projections[id(spectrum)] = _project(problem, spectrum)
            projected, padding = projections[id(spectrum)][keep], (0, size - len(keep))
            membership = torch.zeros(problem.graph.nodes, classes, device=rows.device)
            membership[rows, labels] = 1
            sums = (membership[spectrum.nodes].T @ spectrum.vectors[:, keep] * (1 - spectrum.values[keep])) @ projected
            values.append(F.pad(spectrum.values[keep], padding))
            used.append(F.pad(torch.ones_like(values[-1][: len(keep)]), padding))
            directions.append(F.normalize(torch.cat([F.pad(projected, (0, 0, *padding)), sums]), dim=1))
        return RealTargets(torch.stack(values), torch.stack(used), torch.stack(directions))


def _project(problem: Problem, spectrum: Spectrum) -> Tensor:
    """UᵀX, [2k, d]."""
    x = feature_rows(problem.x, spectrum.nodes.cpu().numpy())
    if isinstance(x, Tensor):
        return affine(spectrum.vectors.T[None], x, None, torch.float32)[0]
    product = np.ascontiguousarray((x.matrix.matrix.T @ spectrum.vectors.cpu().numpy()).T)
    return torch.from_numpy(product).to(spectrum.vectors)


def inner_products(x: Tensor, real: RealTargets) -> Tensor:
    """X' times the transposes of X' and of the real directions: [M, N', N' + N' + C]."""
    products: Tensor = _InnerProducts.apply(x, real.directions)  # type: ignore[no-untyped-call]
    return products


class _InnerProducts(torch.autograd.Function):
    """One matrix product each way, where autograd would take three."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, directions: Tensor) -> Tensor:
        both = torch.cat([x, directions], 1)
        ctx.save_for_backward(both)
        return matmul(x, both.mT)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        gram, rest = grad.tensor_split([grad.shape[1]], 2)
        return matmul(torch.cat([gram + gram.mT, rest], 2), ctx.saved_tensors[0]), None


class Losses:
    def __init__(self, real: RealTargets, y: Tensor) -> None:
        size, width = y.shape[1], real.directions.shape[2]
        self._real = real
        self._classes = real.directions.shape[1] - size
        self._membership = F.one_hot(y, self._classes).mT.float()
        self._count = real.used.sum(1)
        self._matching_scale = 2 / (self._count * width**2)
        self._identity = torch.diag_embed(real.used)
        self._class_identity = torch.eye(self._classes, device=y.device)
        self._passed = (1 - real.values)[:, None]

    def matching(self, u: Tensor, products: Tensor) -> Tensor:
        """L_e = 2 / (K d²) Σ_k (1 - <z_k, z'_k>²), which is the mean of (z_k z_kᵀ - z'_k z'_kᵀ)² over K x d x d."""
        size = u.shape[1]
        gram, against = products[:, :, :size], products[:, :, size : 2 * size]
        squared_norms = (u * torch.bmm(gram, u)).sum(1).clamp(min=_TINY)
        cosines = (u * against).sum(1).square() / squared_norms
        return (self._real.used - cosines).sum(1) * self._matching_scale

    def discrimination(self, u: Tensor, products: Tensor) -> Tensor:
        """L_d = 1 / C² Σ_ij (<h_i, h'_j> - δ_ij)²"""
        size = u.shape[1]
        mixing = torch.bmm(torch.bmm(self._membership, u) * self._passed, u.mT)  # h' = n(mixing X')
        mixed = torch.bmm(mixing, products)
        norms = (mixed[:, :, :size] * mixing).sum(2, keepdim=True).clamp(min=_TINY).sqrt()
        return (mixed[:, :, 2 * size :] / norms - self._class_identity).square().mean((1, 2))

    def orthogonality(self, u: Tensor) -> Tensor:
        """L_o = 1 / K² |U'ᵀ U' - I|²"""
        return (torch.bmm(u.mT, u) - self._identity).square().sum((1, 2)) / self._count.square()
