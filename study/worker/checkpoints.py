"""Checkpoints of a long task. They go to the driver, which alone writes the store."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from functools import cached_property

from safetensors.torch import load, save

from dglmodels.nn.weights import Weights


class SentCheckpoints:
    def __init__(self, saved: bytes | None, send: Callable[[bytes], None]) -> None:
        self._saved, self._send = saved, send
        self._interval = float(os.environ.get("STUDY_CHECKPOINT_SECONDS", 45))
        self._last = time.monotonic()

    def due(self) -> bool:
        return time.monotonic() - self._last > self._interval

    def save(self, state: Weights) -> None:
        self._send(save({name: tensor.detach().cpu().clone() for name, tensor in state.items()}))
        self._last = time.monotonic()

    def load(self) -> Weights:
        return self._state

    @cached_property
    def _state(self) -> Weights:
        return load(self._saved) if self._saved else {}
