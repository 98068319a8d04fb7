"""The member axis: M models that train as one, each with its own seed.

Every parameter and activation has a leading axis of length M, or of length 1 for what all members share.
"""

from __future__ import annotations

import random
import zlib
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from dglmodels.kernels.optimizer import PerMember


class Members:
    """The seeds of a pack. A member's random draws depend on its own seed alone, whatever else is in the pack.

    `stream` keeps the draws of two stages with one seed apart.
    """

    def __init__(self, seeds: Sequence[int], stream: str = "", device: torch.device | str = "cpu") -> None:
        self.seeds = tuple(seeds)
        self.device = torch.device(device)
        self._stream = stream
        self._distinct_seeds = list(dict.fromkeys(self.seeds))
        self._seed_index = torch.tensor([self._distinct_seeds.index(seed) for seed in self.seeds], device=self.device)

    def __len__(self) -> int:
        return len(self.seeds)

    def with_seeds(self, seeds: Sequence[int]) -> Members:
        return Members(seeds, self._stream, self.device)

    def rng(self, seed: int, purpose: str, turn: int = 0) -> np.random.Generator:
        return np.random.default_rng([seed, zlib.crc32(self._stream.encode()), zlib.crc32(purpose.encode()), turn])

    def seed_globally(self, purpose: str, turn: int = 0) -> None:
        """The generators of torch, NumPy and Python, for ordinary modules in a pack of one."""
        seed = int(self.rng(self.seeds[0], purpose, turn).integers(1 << 62))
        random.seed(seed)
        np.random.seed(seed % 2**32)
        # `manual_seed` also queues a call for each kind of accelerator, which takes longer than a small layer.
        (torch.default_generator.manual_seed if self.device.type == "cpu" else torch.manual_seed)(seed)

    def by_seed(self, draw: Callable[[int], np.ndarray]) -> Tensor:
        """Each member's `draw(seed)`, stacked. It is called once for each distinct seed."""
        stacked = torch.from_numpy(np.stack([draw(seed) for seed in self._distinct_seeds])).to(self.device)
        return stacked if len(stacked) == len(self) else stacked[self._seed_index]

    def permutations(self, count: int, purpose: str, turn: int = 0) -> Tensor:
        """An order of `count` items for each member: [M, count]."""
        return self.by_seed(lambda seed: self.rng(seed, purpose, turn).permutation(count))

    def each(self, value: PerMember) -> tuple[float, ...]:
        """One number for each member."""
        return value if isinstance(value, tuple) else (value,) * len(self)

    def tensor(self, value: PerMember) -> Tensor:
        """One number for each member, as a tensor [M]."""
        return torch.tensor(self.each(value), dtype=torch.float32, device=self.device)
