"""What went wrong in a stage, and whether the cell or the machine is at fault. Only a cell's own failure is stored."""

from __future__ import annotations

import re
import subprocess
import traceback
from collections.abc import Iterator, Mapping
from typing import Any

from study.parcel import PlannedTask
from study.store.records import OUT_OF_MEMORY, Record
from study.usercode.place import own_traceback, with_own_paths

_MACHINE_ERRORS = (OSError, ImportError, MemoryError, subprocess.SubprocessError)
_MACHINE_MODULES = (
    "ray.",
    "triton.",
    "torch._inductor.",
    "torch._native.",
    "torch.cuda.",
    "torch.utils.cpp_extension.",
)
# Drivers, GPU libraries and compilers report through a plain RuntimeError.
_MACHINE_WORDS = re.compile(
    r"CUDA|HIP error|NVIDIA|(?i:cublas|cudnn|cusolver|cusparse|nvrtc|nvml|nccl|device api \w+ is not enabled)"
    r"|C(\+\+)? compiler|can't start new thread|Too many open files|No space left"
)
_DEVICE_WORDS = re.compile(r"same device|on device|device type|(?i:device api)|[Cc]ontext|backend|to host memory")
_MEMORY_WORDS = re.compile(r"out of memory|(can't|[Cc]annot) allocate memory|not enough memory|bad_alloc|ALLOC_FAILED")


class DeviceInDoubtError(RuntimeError):
    """This process can no longer trust its GPU. What it has not finished must go to a fresh one."""


def is_out_of_memory(error: BaseException) -> bool:
    return any(isinstance(link, MemoryError) or _MEMORY_WORDS.search(str(link)) for link in _causes(error))


def is_about_devices(error: BaseException) -> bool:
    """Whether a tensor or a graph was on another device than an operation needs."""
    return not is_out_of_memory(error) and any(_DEVICE_WORDS.search(str(link)) for link in _causes(error))


def is_machine_fault(error: BaseException) -> bool:
    for link in _causes(error):
        modules = [frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(link.__traceback__)]
        if any(f"{module}.".startswith(_MACHINE_MODULES) for module in (type(link).__module__, *modules)):
            return True
        if isinstance(link, _MACHINE_ERRORS) or _MACHINE_WORDS.search(str(link)):
            return True
    return is_out_of_memory(error)


def reason_of(error: BaseException) -> str:
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {with_own_paths(lines[0])}" if lines else repr(error)


def failed(task: PlannedTask, error: BaseException, place: Mapping[str, Any]) -> Record:
    reason = reason_of(error)
    if is_out_of_memory(error):
        sizes = [name for name in task.params if name.endswith(("batch_size", "width", "nodes"))]
        need = f"about {task.cost.memory / 2**30:.1f} GB" if task.cost else "more"
        advice = f"Set or lower {', '.join(sizes)}" if sizes else "Use a larger device"
        device = "CPU" if place["device"] == "cpu" else "GPU"
        reason = f"{OUT_OF_MEMORY} on the {device}: one cell needs {need}. {advice}. {reason}"
    return Record(
        key=task.key,
        stage=task.stage,
        error=reason,
        traceback=own_traceback(error),
        place=place,
        transient=is_machine_fault(error),
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
