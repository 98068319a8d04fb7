"""New parameters with a member axis."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from dglmodels.nn.members import Members


class Initializer:
    """Each seed has one sequence of draws, so a model's weights depend on the order in which its layers are built."""

    def __init__(self, members: Members) -> None:
        self._members = members
        self._generators = {seed: members.rng(seed, "weights") for seed in set(members.seeds)}

    def uniform(self, shape: Sequence[int], bound: float) -> nn.Parameter:
        """A parameter [M, *shape] drawn from U(-bound, bound)."""
        draws = self._members.by_seed(lambda seed: self._generators[seed].random(tuple(shape), dtype=np.float32))
        return nn.Parameter(draws.mul_(2 * bound).sub_(bound))

    def constant(self, shape: Sequence[int], value: float | Tensor) -> nn.Parameter:
        return nn.Parameter((torch.ones(len(self._members), *shape) * value).to(self._members.device))
