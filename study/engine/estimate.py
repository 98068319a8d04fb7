"""How long tasks take: first from their declared cost, then corrected by what they took."""

from __future__ import annotations

from functools import cache
from pathlib import Path

from study.design.tasks import PlannedTask

START_UP_SECONDS = 8.0
WORKER_BYTES = 500 << 20

# For one core of a current server processor.
_FLOPS = {"bfloat16": 4.3e11, "float32": 2.1e11}
_VALUES = 5e9
_CALLS = 1.5e5
_UNDECLARED_SECONDS = 5.0
_CORES_IN_A_GPU = 100


@cache
def cpu_has_bfloat16() -> bool:
    listing = Path("/proc/cpuinfo")
    return listing.exists() and "avx512_bf16" in listing.read_text()


class Estimator:
    def __init__(self, precision: str) -> None:
        self.on_gpu = False
        self._flops = _FLOPS["bfloat16" if precision == "fast" and cpu_has_bfloat16() else "float32"]
        self._seen: dict[str, tuple[float, float]] = {}

    def nominal(self, task: PlannedTask) -> float:
        if (cost := task.cost) is None:
            return _UNDECLARED_SECONDS
        seconds = cost.flops / self._flops + cost.exact_flops / _FLOPS["float32"] + cost.values / _VALUES
        return (seconds + cost.calls / _CALLS + 0.01) / (_CORES_IN_A_GPU if self.on_gpu and task.job.gpu else 1)

    def correction(self, function: str) -> float:
        took, expected = self._seen.get(function, (1, 1))
        return took / expected

    def seconds(self, task: PlannedTask) -> float:
        return self.nominal(task) * self.correction(task.job.function)

    def learn(self, task: PlannedTask, seconds: float) -> None:
        took, expected = self._seen.get(task.job.function, (0, 0))
        self._seen[task.job.function] = 0.95 * took + seconds, 0.95 * expected + self.nominal(task)
