"""What this process may use: the machine's cores, memory and GPUs, or a Slurm job's share of them."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Collection
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import psutil

from study.design.tasks import PlannedTask
from study.engine.estimate import WORKER_BYTES
from study.engine.options import Options
from study.errors import StudyError

_WORKERS_ON_A_LONE_GPU = 4
_CUDA_WORKER_BYTES = 4 << 30
_SMALL_TASK_BYTES = 1 << 29


@dataclass(frozen=True)
class Capacity:
    cpus: int
    gpus: int
    """Those that will be used."""
    workers: int


def allotted_cpus() -> int:
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    if slurm := os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE"):
        limits.append(int(slurm))
    if (quota := _cgroup("cpu.max")) and quota[0] != "max":
        limits.append(max(1, int(quota[0]) // int(quota[1])))
    return min(limits)


def allotted_memory() -> int:
    limits = [psutil.virtual_memory().total]
    per_cpu = int(os.environ.get("SLURM_MEM_PER_CPU") or 0) * allotted_cpus()
    if megabytes := int(os.environ.get("SLURM_MEM_PER_NODE") or per_cpu):
        limits.append(megabytes << 20)
    if (quota := _cgroup("memory.max")) and quota[0] != "max":
        limits.append(int(quota[0]))
    return min(limits)


def allotted_gpus() -> int:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is not None:
        return len([name for name in visible.split(",") if name.strip() not in ("", "-1", "NoDevFiles")])
    if "SLURM_JOB_ID" in os.environ:  # a job that was given GPUs has the variable
        return 0
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=20, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return 0
    return sum(line.startswith("GPU") for line in listing.splitlines())


def torch_is_cpu_only() -> bool:
    return version("torch").endswith("+cpu")


def local_capacity(options: Options, tasks: Collection[PlannedTask]) -> Capacity:
    present = allotted_gpus() if options.device != "cpu" else 0
    asked = options.gpus or int(options.device == "cuda")
    if asked and not options.cluster:
        if asked > present:
            raise StudyError(f"{_count(asked)} asked for, and this machine gives this process {_count(present)}")
        if torch_is_cpu_only():
            raise StudyError(f"{_count(asked)} asked for, and torch {version('torch')} is a build without CUDA")
    usable = not torch_is_cpu_only() and any(task.job.gpu for task in tasks)
    gpus = (present if options.gpus is None else options.gpus) if usable else 0
    cpus = options.cpus or allotted_cpus()
    if options.threads > cpus:
        raise StudyError(f"--threads {options.threads}: there are only {cpus} CPUs")
    if gpus > 1 or (gpus and not all(map(_can_share_a_gpu, tasks))):
        return Capacity(cpus, gpus, gpus)
    if gpus:  # while one worker packs up its results, another keeps the GPU busy
        most, each = min(cpus // (2 * options.threads), _WORKERS_ON_A_LONE_GPU), float(_CUDA_WORKER_BYTES)
    else:
        most = cpus // options.threads
        each = WORKER_BYTES + max((task.cost.memory for task in tasks if task.cost), default=0)
    return Capacity(cpus, gpus, max(1, min(most, int(0.8 * allotted_memory() / each))))


def _can_share_a_gpu(task: PlannedTask) -> bool:
    """Not where its time is reported, or its memory is large or a user's own business."""
    return not (task.job.measured or task.job.files or (task.cost and task.cost.memory > _SMALL_TASK_BYTES))


def _count(gpus: int) -> str:
    return {0: "no GPU", 1: "1 GPU"}.get(gpus, f"{gpus} GPUs")


def _cgroup(name: str) -> list[str]:
    path = Path("/sys/fs/cgroup") / name
    return path.read_text().split() if path.exists() else []
