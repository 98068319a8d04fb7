"""What this process may use: the machine's cores, memory and GPUs, or a container's or a Slurm job's share of them."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import psutil

_MEMBERSHIPS = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")


def allotted_cpus() -> int:
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    if slurm := os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE"):
        limits.append(int(slurm))
    for group in _cgroups("cpu"):
        quota_and_period = _limits(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(quota_and_period) == 2:
            limits.append(max(1, quota_and_period[0] // quota_and_period[1]))
    return min(limits)


def allotted_memory() -> int:
    limits = [psutil.virtual_memory().total]
    if megabytes := _slurm_megabytes():
        limits.append(megabytes << 20)
    for group in _cgroups("memory"):
        limits += _limits(group, "memory.max", "memory.limit_in_bytes")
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


def _slurm_megabytes() -> int:
    """0 if there is no limit. `--mem-per-gpu` goes first: a site's default for the others may be set beside it."""
    if per_gpu := os.environ.get("SLURM_MEM_PER_GPU"):
        return int(per_gpu) * int(os.environ.get("SLURM_GPUS_ON_NODE") or allotted_gpus())
    if per_node := os.environ.get("SLURM_MEM_PER_NODE"):
        return int(per_node)
    return int(os.environ.get("SLURM_MEM_PER_CPU") or 0) * allotted_cpus()


def _cgroups(controller: str) -> Iterator[Path]:
    """This process's groups, in versions 1 and 2, and those above them. A container sees its own at the top."""
    memberships = _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else []
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        if not controllers or controller in controllers.split(","):
            top = _CGROUPS / controller if controllers else _CGROUPS
            own = Path(path.lstrip("/"))
            yield from (top / group for group in (own, *own.parents))


def _limits(group: Path, *files: str) -> list[int]:
    """The numbers in those of the files that exist. `max` and -1 stand for no limit."""
    words = [word for file in files if (group / file).is_file() for word in (group / file).read_text().split()]
    return [int(word) for word in words if word.isdigit()]
