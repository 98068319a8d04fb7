"""How the learning rate changes over the epochs."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from dglmodels.nn.clock import Clock

_DECAYS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "constant": np.ones_like,
    "cosine": lambda progress: (1 + np.cos(np.pi * progress)) / 2,
    "linear": lambda progress: 1 - progress,
    "step": lambda progress: 0.1 ** np.digitize(progress, [0.5, 0.75]),
}


def rate_factors(schedule: str, warmup: int, epochs: int) -> np.ndarray:
    """For each epoch. They rise evenly to 1 over the warm-up, and the decay takes the other epochs."""
    rising = np.arange(1, warmup + 1) / max(warmup, 1)
    progress = np.linspace(0, 1, max(epochs - warmup, 0), endpoint=False)
    return np.concatenate([rising, _DECAYS[schedule](progress)])[:epochs]


def scheduled(clock: Clock, schedule: str, warmup: int, epochs: int) -> Callable[[], Tensor] | None:
    """The present epoch's factor, or None if that is always 1."""
    if schedule == "constant" and not warmup:
        return None
    factors = torch.tensor(
        rate_factors(schedule, warmup, epochs), dtype=torch.float32, device=clock.device_epoch.device
    )
    return lambda: factors.index_select(0, clock.device_epoch)[0]
