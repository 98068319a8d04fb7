"""A running Ray, and how many workers to ask of it."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

_LEAST_AUTOSCALED_CPU_WORKERS = 8
_SECONDS_WORTH_A_NEW_WORKER = 60


@dataclass(frozen=True, kw_only=True)
class Cluster:
    threads: int
    may_use_gpus: bool
    needs_gpus: bool
    """Whether the run stops, and does not turn to the cores, if torch cannot use them."""
    most_cpu_workers: int | None
    most_gpu_workers: int | None
    say: Callable[[str], None]
    gpu_share: float = 1
    """Of a GPU, for each worker."""
    autoscaled: bool = False
    borrowed: bool = False
    """Whether the caller started Ray, so that it outlives the run."""

    def request(self, on_gpu: bool) -> dict[str, float]:
        """One worker's. A GPU's worker asks for no core, so that no GPU idles for want of one."""
        return {"GPU": self.gpu_share} if on_gpu else {"CPU": self.threads}

    def room(self, on_gpu: bool) -> int:
        """How many workers the nodes that are up now can hold."""
        import ray

        ((kind, amount),) = self.request(on_gpu).items()
        return sum(int(node["Resources"].get(kind, 0) // amount) for node in ray.nodes() if node["Alive"])

    def wanted_workers(self, on_gpu: bool, room: int, seconds_of_work: float) -> int:
        """How many workers to ask for. An autoscaler adds nodes only for workers that do not fit."""
        most = self.most_gpu_workers if on_gpu else self.most_cpu_workers
        if not self.autoscaled:
            return max(1, min(room, most or room))
        if most:
            return most
        least = 1 if on_gpu else _LEAST_AUTOSCALED_CPU_WORKERS
        worthwhile = math.ceil(seconds_of_work / _SECONDS_WORTH_A_NEW_WORKER)
        return max(least, room, min(worthwhile, 2 * room))  # doubling at most, since the estimate may be far off

    def describe(self) -> dict[str, object]:
        import ray

        total = ray.cluster_resources()
        kinds = sorted(name.partition(":")[2] for name in total if name.startswith("accelerator_type:"))
        return {"cpus": total.get("CPU", 0), "gpus": total.get("GPU", 0), "gpu_types": kinds}
