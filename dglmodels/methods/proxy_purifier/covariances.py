"""The alignment loss from covariances, without any node's p.

In each dimension, the mean of (p - t)² is Var p - 2 Cov(p, t) + Var t + (E p - E t)². Since p is a linear map of z and
of the last hidden layer h, all of these follow from the covariances of h, z and t. Those without h are taken once.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from dglmodels.classifier.readout import Affine
from dglmodels.kernels.dense import matmul
from dglmodels.methods.proxy_purifier.losses import Moments

_ROWS_AT_ONCE = 1024


class CovarianceFit:
    """Its methods equal `instance_loss_and_moments(p, t)`, for z [M, N, F] and t [M or 1, N, D]."""

    def __init__(self, z: Tensor, t: Tensor, targets: Moments) -> None:
        self._z, self._t, self._targets = z, t, targets
        self._z_mean = z.mean(1, keepdim=True)
        self._means = torch.cat([self._z_mean, targets.mean[:, None].expand(len(z), -1, -1)], 2)
        self._z_with_z, self._z_with_t = _covariances([z, t], self._means).tensor_split([z.shape[2]], 2)

    def linear(self, skip: Affine) -> tuple[Tensor, Moments]:
        """For p = skip(z), at a cost that does not grow with the number of nodes."""
        return self._of_map(skip, self._z_mean, self._z_with_z, self._z_with_t)

    def with_hidden(self, skip: Affine, last: Affine, h: Tensor) -> tuple[Tensor, Moments]:
        """For p = skip(z) + last(h)."""
        h_mean = h.mean(1, keepdim=True, dtype=torch.float32)
        means = torch.cat([h_mean.detach(), self._means], 2)
        h_with_all = _HiddenCovariances.apply(h, self._z, self._t, means)
        h_with_h, h_with_z, h_with_t = h_with_all.split([h.shape[2], self._z.shape[2], self._t.shape[2]], 2)
        covariance = torch.cat([torch.cat([h_with_h, h_with_z], 2), torch.cat([h_with_z.mT, self._z_with_z], 2)], 1)
        both = Affine(torch.cat([last.weight, skip.weight], 1), last.bias + skip.bias)
        mean, with_t = torch.cat([h_mean, self._z_mean], 2), torch.cat([h_with_t, self._z_with_t], 1)
        return self._of_map(both, mean, covariance, with_t)

    def _of_map(self, layer: Affine, input_mean: Tensor, covariance: Tensor, with_t: Tensor) -> tuple[Tensor, Moments]:
        mean = matmul(input_mean, layer.weight, layer.bias)[:, 0]
        variance = (matmul(covariance, layer.weight) * layer.weight).sum(1).clamp(min=0)
        p_with_t = (with_t * layer.weight).sum(1)
        error = variance - 2 * p_with_t + self._targets.variance + (mean - self._targets.mean).square()
        return error.sum(1), Moments(mean, variance)


class _HiddenCovariances(torch.autograd.Function):
    """Of h with [h; z; t]. The centred rows sum to zero, so no gradient passes through the mean."""

    @staticmethod
    def forward(ctx: Any, h: Tensor, z: Tensor, t: Tensor, means: Tensor) -> Tensor:
        ctx.save_for_backward(h, z, t, means)
        return _covariances([h, z, t], means)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
        h, z, t, means = ctx.saved_tensors
        by_own, by_others = grad.tensor_split([h.shape[2]], 2)
        factor = torch.cat([by_own + by_own.mT, by_others], 2).mT / h.shape[1]
        grad_h = torch.empty_like(h)
        for rows, centred in zip(grad_h.split(_ROWS_AT_ONCE, 1), _centred_pieces([h, z, t], means)):
            rows.copy_(matmul(centred, factor))
        return grad_h, None, None, None


def _covariances(blocks: Sequence[Tensor], means: Tensor) -> Tensor:
    """Of the first block's columns with those of all blocks, in float32."""
    members, nodes, width = blocks[0].shape
    total = means.new_zeros(members, width, means.shape[2])
    for centred in _centred_pieces(blocks, means):
        total += matmul(centred[:, :, :width].mT, centred)
    return total / nodes


def _centred_pieces(blocks: Sequence[Tensor], means: Tensor) -> Iterator[Tensor]:
    """The blocks side by side, in as many rows at a time as stay in the processor's cache."""
    for pieces in zip(*(block.split(_ROWS_AT_ONCE, 1) for block in blocks)):
        yield torch.cat([piece.float().expand(len(means), -1, -1) for piece in pieces], 2).sub_(means)
