"""The losses of `losses.py` for a pack, without the K x d x d tensors, which take 3.3 GB on Citeseer.

They read the synthetic features X' [M, N', d] only through `InnerProducts`, so a step on the basis never touches
anything d wide. The basis U' [M, N', P] has zero columns beyond a member's K, so that members may differ in K.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dglmodels.kernels.dense import matmul
from dglmodels.methods.gdem.spectrum import Spectrum
from dglmodels.nn.features import feature_rows
from dglmodels.nn.layers import affine
from dglmodels.training.problem import Problem

_TINY = 1e-24


@dataclass(frozen=True)
class RealSummary:
    """All that the losses need of the real graph."""

    values: Tensor
    """Λ, [M, P]."""
    is_used: Tensor
    """1 for a member's K eigenvectors and 0 for padding, [M, P]."""
    z_and_h: Tensor
    """The real `projections` z [M, P, d], and below them the `class_directions` h [M, C, d]."""

    @staticmethod
    def of(problem: Problem, spectra: Sequence[Spectrum], chosen: Sequence[Tensor], pairs: int) -> RealSummary:
        """A class with no training node in the largest component has h_c = 0, and so no pull on L_d."""
        train, classes = problem.labels.train, problem.labels.classes
        distinct = {id(spectrum): spectrum for spectrum in spectra}
        projected = {key: _project(problem, spectrum) for key, spectrum in distinct.items()}
        all_values, is_used, z_and_h = [], [], []
        for spectrum, keep, rows, y in zip(spectra, chosen, train.rows, train.y):
            u, values, u_by_x = spectrum.vectors[:, keep], spectrum.values[keep], projected[id(spectrum)][keep]
            membership = torch.zeros(problem.graph.nodes, classes, device=rows.device)
            membership[rows, y] = 1
            class_sums = (membership[spectrum.nodes].T @ u * (1 - values)) @ u_by_x
            padding = pairs - len(keep)
            all_values.append(F.pad(values, (0, padding)))
            is_used.append(F.pad(torch.ones_like(values), (0, padding)))
            z_and_h.append(F.normalize(torch.cat([F.pad(u_by_x, (0, 0, 0, padding)), class_sums]), dim=1))
        return RealSummary(torch.stack(all_values), torch.stack(is_used), torch.stack(z_and_h))


def _project(problem: Problem, spectrum: Spectrum) -> Tensor:
    """UᵀX, with a row for each eigenvector of the spectrum."""
    x = feature_rows(problem.x, spectrum.nodes.cpu().numpy())
    if isinstance(x, Tensor):
        return affine(spectrum.vectors.T[None], x, None, torch.float32)[0]
    product = np.ascontiguousarray((x.matrix.matrix.T @ spectrum.vectors.cpu().numpy()).T)
    return torch.from_numpy(product).to(spectrum.vectors)


@dataclass(frozen=True)
class InnerProducts:
    """R X'ᵀ, R zᵀ and R hᵀ, side by side so that they take one product. R is X', or a mix of its rows."""

    side_by_side: Tensor
    size: int
    """N'."""
    pairs: int
    """P."""

    @staticmethod
    def of(x: Tensor, real: RealSummary) -> InnerProducts:
        return InnerProducts(_TimesOwnAndFixedRows.apply(x, real.z_and_h), x.shape[1], real.values.shape[1])

    @property
    def gram(self) -> Tensor:
        """With X'ᵀ, [M, rows, N']."""
        return self.side_by_side[:, :, : self.size]

    @property
    def with_z(self) -> Tensor:
        """With the real projections, [M, rows, P]."""
        return self.side_by_side[:, :, self.size : self.size + self.pairs]

    @property
    def with_h(self) -> Tensor:
        """With the real class directions, [M, rows, C]."""
        return self.side_by_side[:, :, self.size + self.pairs :]

    def mixed(self, mixing: Tensor) -> InnerProducts:
        """Those of the rows `mixing` X'."""
        return InnerProducts(torch.bmm(mixing, self.side_by_side), self.size, self.pairs)


class _TimesOwnAndFixedRows(torch.autograd.Function):
    """x [x; fixed]ᵀ, with one matrix product each way where autograd would take three."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, fixed: Tensor) -> Tensor:
        both = torch.cat([x, fixed], 1)
        ctx.save_for_backward(both)
        return matmul(x, both.mT)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        by_gram, by_rest = grad.tensor_split([grad.shape[1]], 2)
        return matmul(torch.cat([by_gram + by_gram.mT, by_rest], 2), ctx.saved_tensors[0]), None


class HeldProducts:
    """X' stands still while the basis takes its steps, so its products are computed once for each such turn."""

    def __init__(self, x: Tensor, real: RealSummary) -> None:
        self._x, self._real = x.detach(), real
        self.products = InnerProducts.of(self._x, real)
        self._is_stale = True  # a checkpoint may yet replace X'

    def mark_stale(self, epoch: int) -> None:
        self._is_stale = True

    def refresh(self, epoch: int) -> None:
        if self._is_stale:
            self.products.side_by_side.copy_(InnerProducts.of(self._x, self._real).side_by_side)
            self._is_stale = False


class Losses:
    """Each takes the basis U', and returns [M]. y [M, N'] holds the synthetic labels.

    Unless they `are_means`, they are sums over their matrices' entries, whose weights suit any number of features.
    """

    def __init__(self, real: RealSummary, y: Tensor, are_means: bool) -> None:
        classes, features = real.z_and_h.shape[1] - real.values.shape[1], real.z_and_h.shape[2]
        self._is_used = real.is_used
        k = real.is_used.sum(1)
        self._matching_scale = 2 / (k * features**2) if are_means else 2
        self._discrimination_divisor = classes**2 if are_means else 1
        self._orthogonality_divisor = k.square() if are_means else 1
        self._membership = F.one_hot(y, classes).mT.float()  # [M, C, N']
        self._filter = (1 - real.values)[:, None]  # I - Λ
        self._identity = torch.diag_embed(real.is_used)
        self._class_identity = torch.eye(classes, device=y.device)

    def matching(self, u: Tensor, products: InnerProducts) -> Tensor:
        """Equals `matching_loss`, which for unit vectors is 2 / (K d²) Σ_k (1 - <z_k, z'_k>²)."""
        squared_norms = (u * torch.bmm(products.gram, u)).sum(1).clamp(min=_TINY)  # |u'_kᵀ X'|²
        squared_cosines = (u * products.with_z).sum(1).square() / squared_norms
        return (self._is_used - squared_cosines).sum(1) * self._matching_scale

    def discrimination(self, u: Tensor, products: InnerProducts) -> Tensor:
        """Equals `discrimination_loss`, with h' = n(mixing X')."""
        mixing = torch.bmm(torch.bmm(self._membership, u) * self._filter, u.mT)  # [M, C, N']
        mixed = products.mixed(mixing)
        norms = (mixed.gram * mixing).sum(2, keepdim=True).clamp(min=_TINY).sqrt()
        return (mixed.with_h / norms - self._class_identity).square().sum((1, 2)) / self._discrimination_divisor

    def orthogonality(self, u: Tensor) -> Tensor:
        """Equals `orthogonality_loss` of a member's own K columns."""
        return (torch.bmm(u.mT, u) - self._identity).square().sum((1, 2)) / self._orthogonality_divisor
