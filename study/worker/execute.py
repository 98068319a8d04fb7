"""Running jobs on this process's device."""

from __future__ import annotations

import gc
import math
import pkgutil
import random
import socket
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np
import torch
from safetensors.torch import load, save

from dglmodels.core.hardware import has_bfloat16, keep_freed_memory, release_freed_memory
from study.interface.output import Curve, Output
from study.store.records import OUT_OF_MEMORY, Record, Result
from study.usercode import own_traceback
from study.worker.checkpoints import SentCheckpoints
from study.worker.data import DataCache, Fetch
from study.worker.job import Job, Settings
from study.worker.measure import peak_memory
from study.worker.task import Pack

_LARGE_BYTES = 1 << 28
_TRANSIENT = (OSError, ImportError, MemoryError)
"""Faults of the machine, not of the cell."""


@dataclass(frozen=True)
class Materials:
    """The bytes that some jobs need, by key."""

    inputs: Mapping[str, Any]
    checkpoints: Mapping[str, bytes] = field(default_factory=dict)
    memory: Mapping[str, float] = field(default_factory=dict)
    """Each job's expected peak."""


class Executor:
    def __init__(self, settings: Settings, fetch: Fetch, place: Mapping[str, Any] | None = None) -> None:
        self.cache = DataCache(fetch)
        self._settings = settings
        self._rehearsed: set[str] = set()
        usable = settings.device != "cpu" and torch.cuda.is_available()
        self._gpu = torch.device("cuda", torch.cuda.current_device()) if usable else None
        self._place = {"host": socket.gethostname(), **(place or {})}

    def take_over_process(self) -> None:
        """Settings for a process that does nothing else."""
        keep_freed_memory()
        torch.set_num_threads(self._settings.threads)
        torch.set_flush_denormal(True)  # weight decay drives weights there, where a processor is many times slower

    def pack(self, jobs: Sequence[Job], materials: Materials, checkpoints: SentCheckpoints | None = None) -> Pack:
        device = self._device(jobs[0])
        dtype = torch.bfloat16 if self._settings.precision == "fast" and has_bfloat16(device) else torch.float32
        return Pack(jobs, lambda key: load(bytes(materials.inputs[key])), self.cache, device, dtype, checkpoints)

    def run(
        self, jobs: Sequence[Job], materials: Materials, send: Callable[[str, bytes], None] | None = None
    ) -> Iterator[Result]:
        """A result for every job, whatever happens to it. `send` takes a long job's checkpoints."""
        for _, same in groupby(jobs, lambda job: job.shape):
            waiting = list(same)
            while waiting:
                size = self._width(waiting, materials)
                yield from self._isolated(waiting[:size], materials, send)
                waiting = waiting[size:]

    def train(
        self, jobs: Sequence[Job], materials: Materials, send: Callable[[str, bytes], None] | None = None
    ) -> list[Result]:
        """Jobs of one shape, as one model. Errors are raised."""
        job, checkpoints = jobs[0], None
        if self._settings.device == "cuda" and self._gpu is None:
            raise OSError(f"torch {torch.__version__} on {self._place['host']} cannot use the GPU that Ray gave it")
        if job.measured and job.shape not in self._rehearsed:
            self._rehearsed.add(job.shape)
            self.train(jobs, materials)  # so that loading data and first imports are not counted
        if send and len(jobs) == 1 and not job.measured:
            checkpoints = SentCheckpoints(materials.checkpoints.get(job.key), lambda state: send(job.key, state))
        pack, function = self.pack(jobs, materials, checkpoints), function_of(job)
        for seed_globally in (random.seed, np.random.seed, torch.manual_seed):  # for users' own stages
            seed_globally(job.seed)
        if materials.memory.get(job.key, 0) > _LARGE_BYTES:
            release_freed_memory()  # what earlier stages freed is in pieces of the wrong sizes
        with peak_memory(pack.device) if job.measured else nullcontext([None]) as peak:
            started = time.perf_counter()
            outputs = function(pack) if job.takes_pack else [function(pack.tasks[0])]
            seconds = (time.perf_counter() - started) / len(jobs)
        if len(outputs) != len(jobs) or not all(isinstance(output, Output) for output in outputs):
            raise TypeError(
                f"{job.function} must return {'a list with an Output for each task' if job.takes_pack else 'an Output'}"
            )
        place = self._place | {"device": pack.device.type, "members": len(jobs)}
        return [_result(job, output, seconds, peak[0], place) for job, output in zip(jobs, outputs)]

    def _device(self, job: Job) -> torch.device:
        return self._gpu if self._gpu and job.gpu else torch.device("cpu")

    def _width(self, jobs: Sequence[Job], materials: Materials) -> int:
        if jobs[0].alone or jobs[0].key in materials.checkpoints:
            return 1
        if self._device(jobs[0]).type == "cpu":
            # On a CPU a pack saves little, and a model alone repeats to the last bit.
            return self._settings.members or 1
        free, total = torch.cuda.mem_get_info()
        ours = min(free + torch.cuda.memory_reserved(), self._settings.gpu_share * total)
        room = ours - torch.cuda.memory_allocated()
        fitting = max(1, int(0.7 * room / max(materials.memory.get(jobs[0].key, 0), 1)))
        return math.ceil(len(jobs) / math.ceil(len(jobs) / min(fitting, self._settings.members or fitting)))

    def _isolated(
        self, jobs: Sequence[Job], materials: Materials, send: Callable[[str, bytes], None] | None
    ) -> Iterator[Result]:
        """After an error, which may be a lack of memory, the pack is halved until the job at fault is alone."""
        try:
            results = self.train(jobs, materials, send)
        except (Exception, SystemExit) as error:
            results = [] if len(jobs) > 1 else [self._failure(jobs[0], error, materials)]
        if not results:
            self.cache.clear()  # it holds index buffers for the larger pack
            gc.collect()
            torch.cuda.empty_cache()
            for half in (jobs[: len(jobs) // 2], jobs[len(jobs) // 2 :]):
                yield from self._isolated(half, materials, send)
        yield from results

    def _failure(self, job: Job, error: BaseException, materials: Materials) -> Result:
        reason = f"{type(error).__name__}: {str(error).strip().splitlines()[0]}" if str(error).strip() else repr(error)
        no_memory = isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in reason
        if no_memory:
            self.cache.clear()
            sizes = [name for name in job.params if name.endswith(("batch_size", "width", "nodes"))]
            need = f"about {materials.memory[job.key] / 2**30:.1f} GB" if job.key in materials.memory else "more"
            advice = f"Set or lower {', '.join(sizes)}" if sizes else "Use a larger device"
            reason = (
                f"{OUT_OF_MEMORY} on the {self._device(job).type.upper()}: one cell needs {need}. {advice}. {reason}"
            )
        from_machine = type(error).__module__.startswith("ray") or "CUDA" in reason
        record = Record(key=job.key, stage=job.stage, error=reason, traceback=own_traceback(error), place=self._place)
        return Result(record, None, transient=no_memory or from_machine or isinstance(error, _TRANSIENT))


def function_of(job: Job) -> Any:
    if "" in job.files:
        return job.files[""].get(job.function.rpartition(":")[2])
    return pkgutil.resolve_name(job.function)


def _result(job: Job, output: Output, seconds: float, peak: int | None, place: Mapping[str, Any]) -> Result:
    metrics = {str(name): float(value) for name, value in output.metrics.items()}
    tensors = {
        name: torch.as_tensor(value).detach().to("cpu", copy=True).contiguous()
        for name, value in output.tensors.items()
    }
    broken = [name for name, value in metrics.items() if not math.isfinite(value)]
    broken += [name for name, tensor in tensors.items() if not tensor.isfinite().all()]
    error = output.failure or (f"diverged: {broken[0]} is not finite" if broken else None)
    curves = {}
    for name, curve in output.curves.items():
        points = [(float(x), float(y)) for x, y in zip(curve.x, curve.y) if math.isfinite(y)]
        curves[name] = Curve([x for x, _ in points], [y for _, y in points], curve.x_label)
    record = Record(
        key=job.key,
        stage=job.stage,
        error=error,
        metrics={} if error else metrics,
        curves=curves,
        seconds=seconds,
        peak_bytes=peak,
        place=place,
    )
    return Result(record, None if error else np.frombuffer(save(tensors), np.uint8))
