"""GCond's equations, as written. `fast.py` has the forms that train."""

from __future__ import annotations

from math import isqrt

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dglmodels.nn.layers import Linear
from dglmodels.nn.runtime import Runtime

WIDTH = 128
BATCH_NORM_EPSILON = 1e-5


class EdgeModel(nn.Module):
    """A'_ij = sigmoid((MLP([x_i; x_j]) + MLP([x_j; x_i])) / 2), from the synthetic features X' [M, N', d].

    The MLP has two hidden layers, each with batch normalisation over all pairs.
    """

    def __init__(self, runtime: Runtime, inputs: int) -> None:
        super().__init__()
        self.precision = runtime.precision
        self.first = runtime.initializer.uniform((inputs, 2 * WIDTH), (2 * inputs) ** -0.5)
        """The first layer's weights on x_i, and beside them those on x_j."""
        self.second, self.last = Linear(runtime, WIDTH, WIDTH, bias=False), Linear(runtime, WIDTH, 1)
        self.gains = runtime.initializer.constant((2, 1, WIDTH), 1)
        self.shifts = runtime.initializer.constant((2, 1, WIDTH), 0)

    def forward(self, x: Tensor) -> Tensor:
        return as_adjacency(self.last(self.second_layer(self.first_layer(x))))

    def first_layer(self, x: Tensor) -> Tensor:
        """[M, N'², WIDTH]"""
        size = x.shape[1]
        pairs = torch.cat([x.repeat_interleave(size, 1), x.repeat(1, size, 1)], 2)  # [M, N'², 2d]
        weight = torch.cat(self.first.chunk(2, 2), 1)  # [M, 2d, WIDTH]
        return self._normalized_relu(pairs @ weight, layer=0)

    def second_layer(self, h: Tensor) -> Tensor:
        return self._normalized_relu(self.second(h), layer=1)

    def _normalized_relu(self, h: Tensor, layer: int) -> Tensor:
        channels = h.transpose(0, 1).flatten(1)  # [N'², M WIDTH]: each member has its own statistics
        gains, shifts = self.gains[:, layer].flatten(), self.shifts[:, layer].flatten()
        normalized = F.batch_norm(channels, None, None, gains, shifts, training=True, eps=BATCH_NORM_EPSILON)
        by_member: Tensor = normalized.relu_().unflatten(1, (-1, WIDTH))
        return by_member.transpose(0, 1)


def as_adjacency(scores: Tensor) -> Tensor:
    """A' [M, N', N'] without self-loops, from a score for each pair, [M, N'², 1]."""
    size = isqrt(scores.shape[1])
    scores = scores.float().view(-1, size, size)
    return ((scores + scores.mT) / 2).sigmoid() * (1 - torch.eye(size, device=scores.device))


def gradient_distance(synthetic: Tensor, real: Tensor) -> Tensor:
    """Σ over a layer's outputs of 1 - cos(synthetic, real), for gradients [B, outputs, inputs]: [B]."""
    norms = (synthetic.square().sum(2) * real.square().sum(2)).clamp(min=1e-30).sqrt()
    cosines = (synthetic * real).sum(2) / (norms + 1e-6)
    return (1 - cosines).sum(1)
