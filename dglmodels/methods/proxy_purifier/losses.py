"""The alignment loss, as the paper writes it, and the alternatives of its appendices. `fast_losses.py` trains.

p and t are [M, N, d_t]: the module's outputs and the text embeddings, for the aligned nodes. Each loss is [M].
"""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil

import torch
import torch.nn.functional as F
from torch import Tensor

from dglmodels.kernels.dense import matmul

EPSILON = 1e-6
MMD_ROWS = 1024


@dataclass(frozen=True)
class Moments:
    mean: Tensor  # [M, d_t]
    variance: Tensor  # [M, d_t]

    @staticmethod
    def of(x: Tensor) -> Moments:
        """Eq. 10: μ and σ² of each dimension, over the nodes."""
        return Moments(x.mean(1), x.var(1, correction=0))


def instance_loss(p: Tensor, t: Tensor) -> Tensor:
    """Eq. 4: L_inst is the mean over the nodes of |p_i - t_i|²."""
    return (p - t).square().sum(2).mean(1)


def gaussian_kl(p: Moments, t: Moments) -> Tensor:
    """Eq. 5, in the closed form of Eq. 11: R_KL = ½ Σ_d (log(σ_t² / σ_p²) + (σ_p² + (μ_p - μ_t)²) / σ_t² - 1).

    Dimensions that the encoder leaves constant are skipped, since they would outweigh all the others.
    """
    p_variance, t_variance = p.variance + EPSILON, t.variance + EPSILON
    terms = (t_variance / p_variance).log() + (p_variance + (p.mean - t.mean).square()) / t_variance - 1
    varies = t.variance > 1e-3 * t.variance.mean(1, keepdim=True)
    return 0.5 * torch.where(varies, terms, 0).sum(1)


def alignment_loss(p: Tensor, t: Tensor, kl_weight: float | Tensor) -> Tensor:
    """Eq. 6: L_align = L_inst + λ_KL R_KL."""
    return instance_loss(p, t) + kl_weight * gaussian_kl(Moments.of(p), Moments.of(t))


def cosine_error(p: Tensor, t: Tensor) -> Tensor:
    """Appendix B's projector has this in place of L_inst."""
    return 1 - (F.normalize(p.float(), dim=2) * F.normalize(t.float(), dim=2)).sum(2).mean(1)


def moment_distance(p: Moments, t: Moments) -> Tensor:
    """Appendix D's moment matching, in place of R_KL."""
    return ((p.mean - t.mean).square() + (p.variance - t.variance).square()).sum(1)


def median_bandwidth(t: Tensor) -> Tensor:
    """The median squared distance between targets, [M, 1, 1]."""
    sample = _spread_rows(t).float()
    first, second = torch.triu_indices(sample.shape[1], sample.shape[1], 1, device=t.device)
    distances = _squared_distances(sample, sample)[:, first, second]
    return distances.median(1).values.clamp(min=EPSILON)[:, None, None]


def mmd(p: Tensor, t: Tensor, bandwidth: Tensor) -> Tensor:
    """Appendix D's squared maximum mean discrepancy under an RBF kernel, on at most MMD_ROWS evenly spaced rows."""
    p, t = _spread_rows(p).float(), _spread_rows(t).float()

    def similarity(a: Tensor, b: Tensor) -> Tensor:
        return (_squared_distances(a, b) / -bandwidth).exp().mean((1, 2))

    return similarity(p, p) - 2 * similarity(p, t) + similarity(t, t)


def _spread_rows(x: Tensor) -> Tensor:
    return x[:, :: ceil(x.shape[1] / MMD_ROWS)]


def _squared_distances(a: Tensor, b: Tensor) -> Tensor:
    return matmul(-2 * a, b.mT, b.square().sum(2)[:, None]) + a.square().sum(2, keepdim=True)
