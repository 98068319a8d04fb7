"""GCond's equations, as written. `fast.py` has the forms that train."""

from __future__ import annotations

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
        size = x.shape[1]
        pairs = torch.cat([x.repeat_interleave(size, 1), x.repeat(1, size, 1)], 2)  # [M, N'², 2d]
        weight = torch.cat(self.first.chunk(2, 2), 1)  # [M, 2d, WIDTH]
        return self.after_first_layer(self._normalized_relu(pairs @ weight, layer=0), size)

    def after_first_layer(self, h: Tensor, size: int) -> Tensor:
        """A' [M, N', N'] without self-loops, from the first hidden layer h [M, N'², WIDTH]."""
        scores = self.last(self._normalized_relu(self.second(h), layer=1)).float().view(-1, size, size)
        adjacency: Tensor = ((scores + scores.mT) / 2).sigmoid() * (1 - torch.eye(size, device=h.device))
        return adjacency

    def _normalized_relu(self, h: Tensor, layer: int) -> Tensor:
        channels = h.transpose(0, 1).flatten(1)  # [N'², M WIDTH]: each member has its own statistics
        gains, shifts = self.gains[:, layer].flatten(), self.shifts[:, layer].flatten()
        normalized = F.batch_norm(channels, None, None, gains, shifts, training=True, eps=BATCH_NORM_EPSILON)
        by_member: Tensor = normalized.relu_().unflatten(1, (-1, WIDTH))
        return by_member.transpose(0, 1)


def gradient_distance(synthetic: Tensor, real: Tensor) -> Tensor:
    """Σ over the SGC's outputs of 1 - cos(synthetic, real), for gradients [B, C, d]: [B]."""
    norms = (synthetic.square().sum(2) * real.square().sum(2)).clamp(min=1e-30).sqrt()
    cosines = (synthetic * real).sum(2) / (norms + 1e-6)
    return (1 - cosines).sum(1)
