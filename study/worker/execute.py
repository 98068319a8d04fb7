"""Running jobs on this process's device."""

from __future__ import annotations

import gc
import math
import os
import pkgutil
import random
import socket
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import torch
from safetensors.torch import load, save

from dglmodels.core import hardware
from dglmodels.core.capture import Capture, CaptureError
from dglmodels.core.members import Members
from study.errors import StudyError
from study.interface.output import Curve, Output
from study.store.records import Record, Result
from study.usercode.loading import accesses, attribute, has_read_untracked, running
from study.worker.checkpoints import SentCheckpoints
from study.worker.data import DataCache, Fetch
from study.worker.failures import DeviceInDoubtError, failed, is_out_of_memory, reason_of
from study.worker.job import Job, Settings
from study.worker.measure import peak_memory
from study.worker.pack_size import PackSizer
from study.worker.task import Pack

_LARGE_BYTES = 1 << 28

SendCheckpoint = Callable[[str, bytes], None]
"""Takes a long job's key and its state."""


@dataclass(frozen=True)
class Materials:
    """The bytes that some jobs need, by key."""

    inputs: Mapping[str, Any]
    checkpoints: Mapping[str, bytes] = field(default_factory=dict)
    memory: Mapping[str, float] = field(default_factory=dict)
    """Each job's expected peak."""


def take_over_process(threads: int) -> None:
    """Settings for a process that does nothing else."""
    os.environ["NVIDIA_TF32_OVERRIDE"] = "0"  # NVIDIA's libraries obey this, whatever torch asks of them
    hardware.keep_freed_memory()
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # weight decay drives weights there, where a processor is many times slower


class Executor:
    def __init__(self, settings: Settings, fetch: Fetch, place: Mapping[str, Any] | None = None) -> None:
        self.cache = DataCache(fetch)
        self.captures = settings.capture
        self.on_capture_failure: Callable[[str], None] = lambda reason: print(f"note: {reason}", file=sys.stderr)
        self._settings = settings
        self._is_watching = False
        self._sizer = PackSizer(settings)
        self._rehearsed: set[str] = set()
        self._too_large_to_capture: set[str] = set()
        """Shapes. Each captured phase keeps its own memory, where eager ones share theirs."""
        self._checked: set[str] = set()
        """The stage functions whose replayed epochs have been compared with eager ones."""
        problem = None if settings.device == "cpu" else hardware.gpu_problem()
        self.gpu_problem = problem if settings.device == "cuda" else None
        self._gpu = None if settings.device == "cpu" or problem else hardware.gpu_device()
        self._place = {"host": socket.gethostname(), **(place or {})}

    def pack(self, jobs: Sequence[Job], materials: Materials, checkpoints: SentCheckpoints | None = None) -> Pack:
        device = self._device(jobs[0])
        is_fast = self._settings.precision == "fast" and hardware.has_bfloat16(device)
        dtype = torch.bfloat16 if is_fast else torch.float32
        seeds = [job.seed for job in jobs]
        members = Members(seeds, jobs[0].stage, device, dtype, checkpoints, self._capture_for(jobs[0]))
        return Pack(jobs, lambda key: load(bytes(materials.inputs[key])), self.cache, members)

    def run(self, jobs: Sequence[Job], materials: Materials, send: SendCheckpoint | None = None) -> Iterator[Result]:
        """A result for every job, whatever happens to it, unless DeviceInDoubtError is raised.

        Users' code is watched here, since these results are to be stored.
        """
        self._is_watching = True
        for _, same in groupby(jobs, lambda job: job.shape):
            waiting = list(same)
            while waiting:
                size = self._pack_size(waiting, materials)
                yield from self._isolated(waiting[:size], materials, send)
                waiting = waiting[size:]

    def train(self, jobs: Sequence[Job], materials: Materials, send: SendCheckpoint | None = None) -> list[Result]:
        """Jobs of one shape, as one model. Errors are raised."""
        if self.gpu_problem:
            raise StudyError(f"a GPU was asked for, and {self.gpu_problem}")
        try:
            return self._train(jobs, materials, send)
        except torch.OutOfMemoryError:
            if len(jobs) > 1 or not (self._gpu and self.captures) or jobs[0].shape in self._too_large_to_capture:
                raise
            self._too_large_to_capture.add(jobs[0].shape)
        except CaptureError as error:
            self.captures = False
            self.on_capture_failure(
                f"the stage {jobs[0].stage} cannot be replayed as a CUDA graph ({error}), "
                "so the run trains eagerly, which is slower and gives the same results"
            )
            if error.in_doubt:
                raise DeviceInDoubtError(f"a capture was left unfinished: {error}") from error
        self._free_memory()
        return self._train(jobs, materials, send)

    def _train(self, jobs: Sequence[Job], materials: Materials, send: SendCheckpoint | None) -> list[Result]:
        job, checkpoints = jobs[0], None
        if job.measured and job.shape not in self._rehearsed:
            self._rehearsed.add(job.shape)
            self._train(jobs, materials, None)  # so that loading data and first imports are not counted
        if send and len(jobs) == 1 and not job.measured:
            checkpoints = SentCheckpoints(materials.checkpoints.get(job.key), partial(_send_checkpoint, send, job))
        with running(job.files.values(), watched=self._is_watching):
            return self._call(jobs, materials, checkpoints)

    def _call(self, jobs: Sequence[Job], materials: Materials, checkpoints: SentCheckpoints | None) -> list[Result]:
        job = jobs[0]
        pack, function = self.pack(jobs, materials, checkpoints), function_of(job)
        hardware.forbid_tf32()  # for each pack, since a user's code may have allowed it
        for seed_globally in (random.seed, np.random.seed, torch.manual_seed):  # for users' own stages
            seed_globally(job.seed)
        if materials.memory.get(job.key, 0) > _LARGE_BYTES:
            hardware.release_freed_memory()  # what earlier stages freed is in pieces of the wrong sizes
        with peak_memory(pack.device) if job.measured else nullcontext([None]) as peak:
            started = time.perf_counter()
            outputs = function(pack) if job.takes_pack else [function(pack.tasks[0])]
            seconds = (time.perf_counter() - started) / len(jobs)
        if len(outputs) != len(jobs) or not all(isinstance(output, Output) for output in outputs):
            raise TypeError(
                f"{job.function} must return {'a list with an Output for each task' if job.takes_pack else 'an Output'}"
            )
        if pack.members.has_checked_capture:
            self._checked.add(job.function)
        place = self._place_of(job) | {"members": len(jobs)}
        return [_result(job, output, seconds, peak[0], place) for job, output in zip(jobs, outputs)]

    def _capture_for(self, job: Job) -> Capture:
        if not self.captures or job.shape in self._too_large_to_capture:
            return Capture.OFF
        return Capture.ON if job.function in self._checked else Capture.CHECKED

    def _device(self, job: Job) -> torch.device:
        return self._gpu if self._gpu and job.gpu else torch.device("cpu")

    def _place_of(self, job: Job) -> dict[str, Any]:
        return self._place | {"device": self._device(job).type}

    def _pack_size(self, jobs: Sequence[Job], materials: Materials) -> int:
        job = jobs[0]
        if job.alone or job.key in materials.checkpoints:
            return 1
        return self._sizer.size(job.shape, len(jobs), materials.memory.get(job.key, 0), self._device(job))

    def _isolated(self, jobs: Sequence[Job], materials: Materials, send: SendCheckpoint | None) -> Iterator[Result]:
        """After an error, which may be a lack of memory, the pack is halved until the job at fault is alone."""
        job = jobs[0]
        try:
            results = self.train(jobs, materials, send)
        except DeviceInDoubtError:
            raise
        except (Exception, SystemExit) as error:
            if is_out_of_memory(error):
                self._sizer.did_not_fit(job.shape, len(jobs))
            elif self._gpu and hardware.gpu_problem():  # after some errors, every later call to the GPU fails
                raise DeviceInDoubtError(reason_of(error)) from error
            failure = failed(job, error, materials.memory.get(job.key), self._place_of(job))
        else:
            yield from (_with_accesses(result, job) for result in results)
            return
        if len(jobs) > 1 or failure.transient:
            self._free_memory()
        if len(jobs) == 1:
            yield _with_accesses(failure, job)
            return
        for half in (jobs[: len(jobs) // 2], jobs[len(jobs) // 2 :]):
            yield from self.run(half, materials, send)

    def _free_memory(self) -> None:
        self.cache.clear()  # it holds index buffers for the larger pack
        gc.collect()
        torch.cuda.empty_cache()


def _with_accesses(result: Result, job: Job) -> Result:
    return replace(result, accesses=accesses(job.files.values())) if job.files else result


def _send_checkpoint(send: SendCheckpoint, job: Job, state: bytes) -> None:
    if has_read_untracked(job.files.values()):
        raise OSError("the code has read a file that is not in its key")  # the driver adds it, and starts again
    send(job.key, state)


def function_of(job: Job) -> Any:
    if "" in job.files:
        return attribute(job.files[""], job.function.rpartition(":")[2])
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
