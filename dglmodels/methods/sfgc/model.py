"""SFGC's loss, as written. `fast.py` has the form that trains."""

from __future__ import annotations

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor


@dataclass(frozen=True)
class Trajectories:
    """Stretches of experts' trainings: θ_t, and θ_{t+p} - θ_t. A layer's last row is its bias."""

    first_start: Tensor
    """[M, d + 1, width]"""
    first_move: Tensor
    second_start: Tensor
    """[M, width + 1, C]"""
    second_move: Tensor

    def squared_length(self) -> Tensor:
        return self.first_move.square().sum((1, 2)) + self.second_move.square().sum((1, 2))


def with_ones(h: Tensor) -> Tensor:
    return F.pad(h, (0, 1), value=1)


def trajectory_loss(x: Tensor, y: Tensor, rate: Tensor, steps: int, expert: Trajectories) -> Tensor:
    """|θ' - θ_{t+p}|² / |θ_t - θ_{t+p}|², [M].

    θ' comes from θ_t by plain gradient steps at `rate` [M, 1, 1], on features x [M, N', d] and labels y without edges.
    """
    first, second = expert.first_start.clone().requires_grad_(), expert.second_start.clone().requires_grad_()
    for _ in range(steps):
        logits = with_ones((with_ones(x) @ first).relu()) @ second
        loss = F.cross_entropy(logits.mT, y, reduction="none").mean(1).sum()
        by_first, by_second = torch.autograd.grad(loss, (first, second), create_graph=True)
        first, second = first - rate * by_first, second - rate * by_second
    misses = first - expert.first_start - expert.first_move, second - expert.second_start - expert.second_move
    return (misses[0].square().sum((1, 2)) + misses[1].square().sum((1, 2))) / expert.squared_length()
