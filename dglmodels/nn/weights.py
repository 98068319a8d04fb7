"""Weights by name: a pack's as those of its members, and back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

Weights = Mapping[str, Tensor]


def member_weights(weights: Weights, member: int, members: int) -> dict[str, Tensor]:
    """One member's, shaped as those of a pack of one."""
    if members == 1:  # a user's own module has no member axis
        return dict(weights)
    return {name: value[member : member + 1] for name, value in weights.items()}


def join_weights(weights: Sequence[Weights]) -> dict[str, Tensor]:
    """The members' weights as those of one pack."""
    if len(weights) == 1:
        return dict(weights[0])
    return {name: torch.cat([member[name] for member in weights]) for name in weights[0]}


def with_prefix(prefix: str, weights: Weights) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": value for name, value in weights.items()}
