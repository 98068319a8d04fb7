"""Dropout masks.

Drawing a mask costs as much as the product beside it. So noise is drawn once from each seed, and a mask is a window
into that noise, at an offset that changes with every epoch and every call.
"""

from __future__ import annotations

from math import ceil

import numpy as np
import torch
from torch import Tensor

from dglmodels.nn.clock import Clock
from dglmodels.nn.members import Members

_WINDOWS = 1 << 16
_OFFSETS = np.random.default_rng(0).permutation(_WINDOWS)
_EPOCH_STRIDE = 1031  # odd, so that the epochs walk through all the offsets


class DropoutMasks:
    def __init__(self, members: Members, clock: Clock) -> None:
        self._members, self._clock = members, clock
        self._offsets = torch.from_numpy(_OFFSETS).to(members.device)
        self._buffers: dict[tuple[tuple[float, ...], torch.dtype, float | None], Tensor] = {}

    def next(self, rates: tuple[float, ...], count: int, dtype: torch.dtype, kept: float | None = None) -> Tensor:
        """Masks [M, count]: 0 for a dropped unit, and for the others `kept`, by default 1 / (1 - rate)."""
        buffer = self._buffers.get((rates, dtype, kept))
        if buffer is None or buffer.shape[1] < count + _WINDOWS:
            buffer = self._draw(rates, count + count // 8 + _WINDOWS, dtype, kept)
            self._buffers[rates, dtype, kept] = buffer
        clock = self._clock
        if clock.may_replay:
            offset = self._offsets.index_select(0, (clock.device_epoch * _EPOCH_STRIDE + clock.next_draw()) % _WINDOWS)
            return buffer.index_select(1, torch.arange(count, device=buffer.device) + offset)
        start = int(_OFFSETS[(clock.epoch * _EPOCH_STRIDE + clock.next_draw()) % _WINDOWS])
        return buffer[:, start : start + count]

    def skip(self) -> None:
        """For a layer whose rate is 0. Later masks must not depend on whether another member has dropout there."""
        self._clock.next_draw()

    def _draw(self, rates: tuple[float, ...], count: int, dtype: torch.dtype, kept: float | None) -> Tensor:
        # A longer draw starts with the shorter one, so growing a buffer changes no mask.
        def uniform_int16(seed: int) -> np.ndarray:
            words: np.ndarray = self._members.rng(seed, "dropout").bit_generator.random_raw(ceil(count / 4))
            return words.view(np.int16)

        rate = self._members.tensor(rates)[:, None]
        is_kept = self._members.by_seed(uniform_int16) >= (rate * 65536 - 32768).to(torch.int16)
        gain = 1 / (1 - rate) if kept is None else torch.full_like(rate, kept)
        return torch.where(is_kept, gain.to(dtype), 0)
