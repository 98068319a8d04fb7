"""How long tasks take: first from their declared cost, then corrected by what they took."""

from __future__ import annotations

from collections import Counter, defaultdict

from study.parcel import PlannedTask
from study.schedule.rates import SERVER_CORE, Rates, cpu_has_bfloat16
from study.store.records import Record

START_UP_SECONDS = 8.0
WORKER_BYTES = 500 << 20

_BFLOAT16_GAIN = 2
_UNDECLARED_SECONDS = 5.0
_CORES_IN_A_GPU = 100


class Estimator:
    def __init__(self, precision: str, rates: Rates = SERVER_CORE) -> None:
        self.on_gpu = False
        """Whether the tasks that can use a GPU get one."""
        self._rates = rates
        self._gain = _BFLOAT16_GAIN if precision == "fast" and cpu_has_bfloat16() else 1
        self._seen: dict[tuple[str, bool], tuple[float, float]] = {}

    def uses_gpu(self, task: PlannedTask) -> bool:
        return self.on_gpu and task.gpu

    def core_seconds(self, task: PlannedTask) -> float:
        """On one core, by its declared cost alone."""
        if (cost := task.cost) is None:
            return _UNDECLARED_SECONDS
        flops, rates = cost.flops / self._gain + cost.exact_flops, self._rates
        return flops / rates.flops + cost.values / rates.values + cost.calls / rates.calls + 0.01

    def pace(self, function: str, on_gpu: bool) -> float:
        """The seconds that a stage takes for each of its `core_seconds`."""
        took, expected = self._seen.get((function, on_gpu), (1, _CORES_IN_A_GPU if on_gpu else 1))
        return took / expected

    def mean_pace(self) -> float:
        """Over the stages that have run."""
        if not self._seen:
            return self.pace("", self.on_gpu)
        return sum(took for took, _ in self._seen.values()) / sum(expected for _, expected in self._seen.values())

    def seconds(self, task: PlannedTask) -> float:
        return self.core_seconds(task) * self.pace(task.function, self.uses_gpu(task))

    def learn(self, task: PlannedTask, record: Record) -> None:
        kind = task.function, record.device != "cpu"
        took, expected = self._seen.get(kind, (0, 0))
        self._seen[kind] = 0.95 * took + record.seconds, 0.95 * expected + self.core_seconds(task)


class Backlog:
    """The work that is left, for the GPUs and for the cores."""

    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator
        # Both by function, and by whether the task can use a GPU.
        self._counts: Counter[tuple[str, bool]] = Counter()
        self._core_seconds: dict[tuple[str, bool], float] = defaultdict(float)

    def add(self, task: PlannedTask, times: int = 1) -> None:
        self._counts[task.function, task.gpu] += times
        self._core_seconds[task.function, task.gpu] += times * self._estimator.core_seconds(task)

    def remove(self, task: PlannedTask) -> None:
        self.add(task, -1)

    def count(self, on_gpu: bool) -> int:
        return sum(self._counts[kind] for kind in self._kinds(on_gpu))

    def seconds(self, on_gpu: bool) -> float:
        """How long one worker would need for it."""
        return sum(self._core_seconds[kind] * self._estimator.pace(kind[0], on_gpu) for kind in self._kinds(on_gpu))

    def _kinds(self, on_gpu: bool) -> list[tuple[str, bool]]:
        return [(function, gpu) for function, gpu in +self._counts if (gpu and self._estimator.on_gpu) == on_gpu]
