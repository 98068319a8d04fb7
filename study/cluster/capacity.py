"""How many workers this machine has room for, and whether torch can use its GPUs."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Collection
from dataclasses import dataclass

from study.cluster.allotment import allotted_cpus, allotted_gpus, allotted_memory
from study.errors import StudyError
from study.options import Options
from study.parcel import PlannedTask
from study.schedule.estimate import WORKER_BYTES

DRIVER_ADVICE = "docs/clusters.md has the driver that torch needs, and the install line for older ones"

_WORKERS_ON_A_LONE_GPU = 4
_CUDA_WORKER_BYTES = 4 << 30
_SMALL_TASK_BYTES = 1 << 29
_PROBE_SECONDS = 120
_TRIALS_ON_A_GPU = 32
_TRIALS_ON_A_CLUSTER = 32


@dataclass(frozen=True)
class Capacity:
    gpus: int
    """Those that will be used."""
    gpu_workers: int
    cpu_workers: int
    """With GPUs, these train what cannot use one."""
    note: str | None
    """Why the GPUs are not used."""


@dataclass(frozen=True)
class Request:
    """The cores and GPUs that a run would take, if torch can use the GPUs."""

    cpus: int
    gpus: int
    probe: GpuProbe | None
    """Already under way, where there are GPUs."""


def requested(options: Options, tasks: Collection[PlannedTask]) -> Request:
    present = allotted_gpus() if options.device != "cpu" else 0
    if options.demanded_gpus > present and not options.cluster:
        asked = _count(options.demanded_gpus)
        raise StudyError(f"{asked} asked for, and this machine gives this process {_count(present)}")
    cpus = options.cpus or allotted_cpus()
    if options.threads > cpus:
        raise StudyError(f"--threads {options.threads}: there are only {cpus} CPUs")
    gpus = present if options.gpus is None else min(options.gpus, present)
    if not (gpus and any(task.gpu for task in tasks)):
        return Request(cpus, 0, None)
    return Request(cpus, gpus, GpuProbe())


def local_capacity(options: Options, tasks: Collection[PlannedTask], request: Request) -> Capacity:
    cpus, gpus, note = request.cpus, request.gpus, None
    if request.probe and (problem := request.probe.problem()):
        if options.demanded_gpus and not options.cluster:
            raise StudyError(f"{_count(gpus)} asked for, and torch cannot use it: {problem}. {DRIVER_ADVICE}")
        gpus, note = 0, cpu_fallback_note(problem)
    cores, memory = cpus // options.threads, 0.8 * allotted_memory()
    gpu_workers = gpus
    if gpus == 1 and all(_can_share_a_gpu(task) for task in tasks if task.gpu):
        # While one worker packs up its results, another keeps the GPU busy.
        gpu_workers = max(1, min(cores // 2, _WORKERS_ON_A_LONE_GPU, int(memory / _CUDA_WORKER_BYTES)))
    on_cpus = [task for task in tasks if not (gpus and task.gpu)]
    each = WORKER_BYTES + max((task.expected_bytes for task in on_cpus), default=0)
    fitting = int((memory - gpu_workers * _CUDA_WORKER_BYTES) / each)
    return Capacity(gpus, gpu_workers, max(1, min(cores - gpu_workers, fitting)), note)


def places_for_trials(options: Options) -> int:
    """About how many trials it takes to fill the hardware. It is needed before a cluster can be asked."""
    gpus = 0 if options.device == "cpu" else allotted_gpus()
    if options.cluster:
        gpus = options.demanded_gpus
    elif options.gpus is not None:
        gpus = min(options.gpus, gpus)
    if gpus:
        return gpus * _TRIALS_ON_A_GPU
    return (options.cpus or (_TRIALS_ON_A_CLUSTER if options.cluster else allotted_cpus())) // options.threads


def cpu_fallback_note(problem: str) -> str:
    return f"the GPU cannot be used, so all the cores train instead: {problem}. {DRIVER_ADVICE}"


class GpuProbe:
    """Another process tries the GPUs, so that this one neither loads torch nor holds one, and can do other work."""

    def __init__(self) -> None:
        command = [sys.executable, "-m", "study.worker.gpu_probe"]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)

    def problem(self) -> str | None:
        """Why torch can use none of them."""
        try:
            _, errors = self._process.communicate(timeout=_PROBE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            return f"torch did not reach it within {_PROBE_SECONDS} s"
        if self._process.returncode == 0:
            return None
        return str(errors).strip().rpartition("\n")[2] or f"torch ended with status {self._process.returncode}"


def _can_share_a_gpu(task: PlannedTask) -> bool:
    """A timed task must be alone on its GPU. A large one needs the memory, and a user's code may."""
    return not (task.measured or task.user_code or task.expected_bytes > _SMALL_TASK_BYTES)


def _count(gpus: int) -> str:
    return {0: "no GPU", 1: "1 GPU"}.get(gpus, f"{gpus} GPUs")
