"""Faster forms of the alignment loss. Each states what in `losses.py` it equals."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from dglmodels.methods.proxy_purifier import losses
from dglmodels.methods.proxy_purifier.losses import Moments
from dglmodels.methods.proxy_purifier.targets import TextTargets


class AlignmentLoss:
    """Equals `losses.alignment_loss`, or its variant with another error or regulariser.

    `regularizer` is None where its weight is 0.
    """

    def __init__(self, error: str, regularizer: str | None, weight: Tensor, targets: TextTargets) -> None:
        self._error, self._regularizer, self._weight, self._target_moments = error, regularizer, weight, targets.moments
        self._bandwidth = None
        if regularizer == "mmd":
            rows = torch.linspace(0, targets.count - 1, min(targets.count, losses.MMD_ROWS), device=weight.device)
            self._bandwidth = losses.median_bandwidth(targets.rows(rows.long().expand(len(weight), -1)))
        self.needs_rows = regularizer == "mmd" or error == "cosine"
        """Whether the loss needs each node's p, and not only L_inst and the moments of p."""

    def __call__(self, p: Tensor, t: Tensor) -> Tensor:
        p = p.float() if self.needs_rows else p  # so that the terms' gradients add up in float32
        error, moments = instance_loss_and_moments(p, t)
        if self._error == "cosine":
            error = losses.cosine_error(p, t)
        if self._bandwidth is not None:
            return error + self._weight * losses.mmd(p, t, self._bandwidth)
        return self.from_moments(error, moments)

    def from_moments(self, error: Tensor, moments: Moments) -> Tensor:
        if self._regularizer is None:
            return error
        distance = losses.gaussian_kl if self._regularizer == "kl" else losses.moment_distance
        return error + self._weight * distance(moments, self._target_moments)


def instance_loss_and_moments(p: Tensor, t: Tensor) -> tuple[Tensor, Moments]:
    """Equals `losses.instance_loss(p, t)` and `Moments.of(p)`, with fewer passes over p each way."""
    error, mean, variance = _ErrorAndMoments.apply(p, t)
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
