"""The member axis: M models that train as one, each with its own seed.

Every parameter and activation has a leading axis of length M (or 1, for what all members share).
"""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from dglmodels.core.capture import Capture

Weights = Mapping[str, Tensor]

_WINDOWS = 1 << 16
_OFFSETS = np.random.default_rng(0).permutation(_WINDOWS)
_CALLS_APART = 1031  # odd, so that the epochs walk through all the offsets


class Checkpoints(Protocol):
    """Where the training loop leaves its state now and then, and finds it after a crash."""

    def due(self) -> bool: ...

    def save(self, state: Weights) -> None: ...

    def load(self) -> Weights: ...


class Members:
    """The seeds, device and compute type of a pack. A member's random draws depend on its seed alone.

    `stream` names the purpose of the draws, so that two stages with one seed draw different numbers.
    """

    def __init__(
        self,
        seeds: Sequence[int],
        stream: str = "",
        device: torch.device | str = "cpu",
        dtype: torch.dtype = torch.float32,
        checkpoints: Checkpoints | None = None,
        capture: Capture = Capture.CHECKED,
    ) -> None:
        self.seeds = tuple(seeds)
        self.device = torch.device(device)
        self.dtype = dtype
        self.checkpoints = checkpoints
        self.capture = Capture.OFF if self.device.type == "cpu" else capture
        self.has_checked_capture = False
        self.clock = torch.zeros(1, dtype=torch.long, device=self.device)
        self.epoch = 0
        self.trainings = 0
        self._calls = 0
        self._stream = zlib.crc32(stream.encode())
        self._distinct = list(dict.fromkeys(self.seeds))
        self._owner = torch.tensor([self._distinct.index(seed) for seed in self.seeds], device=self.device)
        self._initializers = [self.rng(seed, "weights") for seed in self._distinct]
        self._offsets = torch.from_numpy(_OFFSETS).to(self.device)
        self._masks: dict[tuple[tuple[float, ...], torch.dtype, float | None], Tensor] = {}

    def __len__(self) -> int:
        return len(self.seeds)

    def rng(self, seed: int, purpose: str, turn: int = 0) -> np.random.Generator:
        return np.random.default_rng([seed, self._stream, zlib.crc32(purpose.encode()), turn])

    def values(self, per_member: Sequence[float]) -> Tensor:
        """One number a member, as a tensor [M]."""
        return torch.tensor(per_member, dtype=torch.float32, device=self.device)

    def uniform(self, shape: Sequence[int], bound: float) -> nn.Parameter:
        """A parameter [M, *shape] drawn from U(-bound, bound)."""
        draws = self._spread([rng.random(tuple(shape), dtype=np.float32) for rng in self._initializers])
        return nn.Parameter(draws.mul_(2 * bound).sub_(bound))

    def constant(self, shape: Sequence[int], value: float | Tensor) -> nn.Parameter:
        return nn.Parameter((torch.ones(len(self), *shape) * value).to(self.device))

    def permutations(self, count: int, purpose: str, turn: int = 0) -> Tensor:
        """An order of `count` items for each member: [M, count]."""
        return self._spread([self.rng(seed, purpose, turn).permutation(count) for seed in self._distinct])

    def start_epoch(self, epoch: int) -> None:
        self.epoch, self._calls = epoch, 0

    def skip_mask(self) -> None:
        """Later masks must not depend on whether another member of the pack has dropout here."""
        self._calls += 1

    def dropout_mask(
        self, rates: tuple[float, ...], count: int, dtype: torch.dtype, kept: float | None = None
    ) -> Tensor:
        """Masks [M, count]: 0 for a dropped unit, and for the others `kept`, by default 1 / (1 - rate).

        Drawing a mask costs as much as the product beside it. This is a window, at an offset that changes
        with every call, into noise that is drawn once from the seed.
        """
        masks = self._masks.get((rates, dtype, kept))
        if masks is None or masks.shape[1] < count + _WINDOWS:
            masks = self._draw_masks(rates, count + count // 8 + _WINDOWS, dtype, kept)
            self._masks[rates, dtype, kept] = masks
        self._calls += 1
        if self.capture is not Capture.OFF:  # a captured epoch is replayed without Python, so the device must count
            offset = self._offsets.index_select(0, (self.clock * _CALLS_APART + self._calls) % _WINDOWS)
            return masks.index_select(1, torch.arange(count, device=self.device) + offset)
        start = int(_OFFSETS[(self.epoch * _CALLS_APART + self._calls) % _WINDOWS])
        return masks[:, start : start + count]

    @contextmanager
    def exact(self) -> Iterator[None]:
        """Compute in float32 and without gradients, as an exported model does."""
        dtype, self.dtype = self.dtype, torch.float32
        try:
            with torch.no_grad():
                yield
        finally:
            self.dtype = dtype

    def unpack(self, model: nn.Module) -> list[dict[str, Tensor]]:
        """Each member's weights, shaped as those of a pack of one."""
        state = model.state_dict()
        if len(self) == 1:
            return [dict(state)]
        return [{name: value[m : m + 1] for name, value in state.items()} for m in range(len(self))]

    def _draw_masks(self, rates: tuple[float, ...], count: int, dtype: torch.dtype, kept: float | None) -> Tensor:
        # A longer draw starts with the shorter one, so growing the buffer changes no mask.
        words = [self.rng(seed, "dropout").bit_generator.random_raw(-(-count // 4)) for seed in self._distinct]
        noise = self._spread([word.view(np.int16) for word in words])
        rate = self.values(rates)[:, None]
        keep = noise >= (rate * 65536 - 32768).to(torch.int16)
        gain = 1 / (1 - rate) if kept is None else torch.full_like(rate, kept)
        return torch.where(keep, gain.to(dtype), 0)

    def _spread(self, per_seed: Sequence[np.ndarray]) -> Tensor:
        stacked = torch.from_numpy(np.stack(per_seed)).to(self.device)
        return stacked if len(per_seed) == len(self) else stacked[self._owner]


def pack(weights: Sequence[Weights], prefix: str = "") -> dict[str, Tensor]:
    """Join the members' weights whose names start with `prefix`, and drop that prefix."""
    return {
        name.removeprefix(prefix): torch.cat([member[name] for member in weights]) if len(weights) > 1 else value
        for name, value in weights[0].items()
        if name.startswith(prefix)
    }


def take_rows(x: Tensor, rows: Tensor) -> Tensor:
    """Rows [M, n] of x [M or 1, N, F], as [M, n, F]."""
    if len(x) == 1:
        return x[0].index_select(0, rows.flatten()).view(*rows.shape, -1)
    return x.gather(1, rows[:, :, None].expand(len(x), -1, x.shape[2]))
