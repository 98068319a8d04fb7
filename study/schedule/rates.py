"""How fast one core is at the kinds of work that a `Cost` counts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from timeit import repeat

import numpy as np

_SIDE, _STREAMED, _SMALL_CALLS = 384, 1 << 23, 2000
# What a training reaches of each measured rate.
_SHARE_OF_FLOPS, _SHARE_OF_VALUES, _SHARE_OF_CALLS = 0.7, 0.5, 0.03


@dataclass(frozen=True)
class Rates:
    """For a second."""

    flops: float
    """In float32."""
    values: float
    calls: float


SERVER_CORE = Rates(flops=2.1e11, values=3e9, calls=1.5e5)


@cache
def measured_rates() -> Rates:
    """This machine's. Measuring takes about a tenth of a second."""
    from threadpoolctl import threadpool_limits

    square, long, short = (np.ones(shape, np.float32) for shape in ((_SIDE, _SIDE), _STREAMED, 8))
    with threadpool_limits(1):
        flops = 2 * _SIDE**3 / _seconds(lambda: square @ square)
    values = _STREAMED / _seconds(lambda: np.negative(long, out=long))
    calls = _SMALL_CALLS / _seconds(lambda: [short + short for _ in range(_SMALL_CALLS)])
    return Rates(_SHARE_OF_FLOPS * flops, _SHARE_OF_VALUES * values, _SHARE_OF_CALLS * calls)


@cache
def cpu_has_bfloat16() -> bool:
    listing = Path("/proc/cpuinfo")
    return listing.exists() and "avx512_bf16" in listing.read_text()


def _seconds(work: Callable[[], object]) -> float:
    return min(repeat(work, number=1, repeat=7))
