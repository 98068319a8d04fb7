"""How far a training has come. The loop sets it, and random draws depend on it."""

from __future__ import annotations

import torch


class Clock:
    def __init__(self, device: torch.device) -> None:
        self.epoch = 0
        self.device_epoch = torch.zeros(1, dtype=torch.long, device=device)
        """The same count on the device. An epoch that is replayed as a CUDA graph runs no Python, and reads this."""
        self.may_replay = False
        self._draws = 0

    def start_epoch(self, epoch: int) -> None:
        self.epoch, self._draws = epoch, 0

    def next_draw(self) -> int:
        """Numbers the random draws within an epoch, from 1."""
        self._draws += 1
        return self._draws
