"""The alignment loss (Eq. 4 to 6) and the alternatives to its regulariser (Appendix D). All are float32."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from dglmodels.core.dense import matmul
from dglmodels.readout import Affine

EPSILON = 1e-6
MMD_ROWS = 1024


@dataclass(frozen=True)
class Moments:
    mean: Tensor  # [M, D]
    variance: Tensor  # [M, D]

    @staticmethod
    def of(t: Tensor) -> Moments:
        """Of t [M, N, D], in pieces, since t may be huge and in half precision."""
        pieces = t.split(4096, 1)
        mean = torch.stack([piece.float().sum(1) for piece in pieces]).sum(0) / t.shape[1]
        squares = [(piece.float() - mean[:, None]).square_().sum(1) for piece in pieces]
        return Moments(mean, torch.stack(squares).sum(0) / t.shape[1])


def squared_error_and_moments(p: Tensor, t: Tensor) -> tuple[Tensor, Moments]:
    """Eq. 4, [M], and Eq. 10, for p and t [M, N, D]."""
    error, mean, variance = _ErrorAndMoments.apply(p, t)  # type: ignore[no-untyped-call]
    return error, Moments(mean, variance)


class _ErrorAndMoments(torch.autograd.Function):
    """The three gradients are summed in float32: in bfloat16 the error's would round a small KL term's away.

    A GPU's kernels compute in float32 whatever they read and write, so there p is never copied to that type.
    """

    @staticmethod
    def forward(ctx: Any, p: Tensor, t: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        rows, ctx.dtype = p.shape[1], p.dtype
        p = p.float() if p.is_cpu else p
        residual = torch.sub(p, t, out=torch.empty_like(p))
        error = torch.linalg.vector_norm(residual, dim=2, dtype=torch.float32).square().mean(1)
        mean = p.sum(1, dtype=torch.float32) / rows
        if p.dtype == torch.float32:
            variance = torch.sub(p, mean[:, None], out=residual).square_().sum(1) / rows
        else:  # this difference loses less than rounding p did
            mean_square = torch.linalg.vector_norm(p, dim=1, dtype=torch.float32).square() / rows
            variance = (mean_square - mean.square()).clamp_(min=0)
        ctx.save_for_backward(p, t, mean)
        return error, mean, variance

    @staticmethod
    def backward(ctx: Any, by_error: Tensor, by_mean: Tensor, by_variance: Tensor) -> tuple[Tensor, None]:
        """(2 by_error (p - t) + by_mean + 2 by_variance (p - mean)) / N, gathered by p and by t."""
        p, t, mean = ctx.saved_tensors
        rows = p.shape[1]
        pull, spread = by_error[:, None] * (2 / rows), by_variance * (2 / rows)
        offset = by_mean / rows - spread * mean
        rest = torch.addcmul(offset[:, None], t, pull[:, None], value=-1)
        grad = rest if p.dtype == rest.dtype else torch.empty_like(p)
        return torch.addcmul(rest, p, (pull + spread)[:, None], out=grad).to(ctx.dtype), None


class LinearFit:
    """`squared_error_and_moments` of a linear map of z, from covariances, at a cost that does not grow with N."""

    def __init__(self, z: Tensor, t: Tensor, targets: Moments) -> None:
        self._mean, self._targets = z.mean(1, keepdim=True), targets
        pieces = list(zip((z - self._mean).split(4096, 1), t.split(4096, 1)))
        self._covariance = sum(matmul(a.mT, a) for a, _ in pieces) / torch.tensor(z.shape[1])
        self._cross = sum(matmul(a.mT, b.float() - targets.mean[:, None]) for a, b in pieces) / torch.tensor(z.shape[1])

    def __call__(self, layer: Affine) -> tuple[Tensor, Moments]:
        mean = matmul(self._mean, layer.weight, layer.bias)[:, 0]
        variance = (matmul(self._covariance, layer.weight) * layer.weight).sum(1).clamp(min=0)
        shared = (self._cross * layer.weight).sum(1)
        error = variance - 2 * shared + self._targets.variance + (mean - self._targets.mean).square()
        return error.sum(1), Moments(mean, variance)


def cosine_error(p: Tensor, t: Tensor) -> Tensor:
    """The objective of Appendix B's projector, [M]."""
    return 1 - (F.normalize(p.float(), dim=2) * F.normalize(t.float(), dim=2)).sum(2).mean(1)


def gaussian_kl(p: Moments, t: Moments) -> Tensor:
    """Eq. 11, [M]. Dimensions that the encoder leaves constant are skipped: they would outweigh all the others."""
    ours, theirs = p.variance + EPSILON, t.variance + EPSILON
    terms = (theirs / ours).log() + (ours + (p.mean - t.mean).square()) / theirs - 1
    return 0.5 * (terms * (t.variance > 1e-3 * t.variance.mean(1, keepdim=True))).sum(1)


def moment_distance(p: Moments, t: Moments) -> Tensor:
    return ((p.mean - t.mean).square() + (p.variance - t.variance).square()).sum(1)


def median_bandwidth(t: Tensor) -> Tensor:
    """The median squared distance between targets, [M, 1, 1]."""
    sample = _spread_rows(t).float()
    first, second = torch.triu_indices(sample.shape[1], sample.shape[1], 1, device=t.device)
    distances = _squared_distances(sample, sample)[:, first, second]
    return distances.median(1).values.clamp(min=EPSILON)[:, None, None]


def mmd(p: Tensor, t: Tensor, bandwidth: Tensor) -> Tensor:
    """Squared maximum mean discrepancy under an RBF kernel, [M], on at most MMD_ROWS evenly spaced rows."""
    p, t = _spread_rows(p).float(), _spread_rows(t).float()

    def similarity(a: Tensor, b: Tensor) -> Tensor:
        return (_squared_distances(a, b) / -bandwidth).exp().mean((1, 2))

    return similarity(p, p) - 2 * similarity(p, t) + similarity(t, t)


def _spread_rows(x: Tensor) -> Tensor:
    return x[:, :: -(-x.shape[1] // MMD_ROWS)]


def _squared_distances(a: Tensor, b: Tensor) -> Tensor:
    return matmul(-2 * a, b.mT, b.square().sum(2)[:, None]) + a.square().sum(2, keepdim=True)
