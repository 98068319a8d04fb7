"""Running tasks on this process's device."""

from __future__ import annotations

import gc
import os
import pkgutil
import random
import socket
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from dglmodels.kernels import hardware
from dglmodels.kernels.capture import Capture, CaptureError
from dglmodels.nn.weights import Weights
from dglmodels.spec.output import Output
from dglmodels.task import Pack
from study.errors import StudyError
from study.options import WorkerOptions
from study.parcel import Fetch, Parcel, PlannedTask
from study.store.records import Record
from study.usercode.loading import accesses, attribute, has_read_untracked, running
from study.worker.checkpoints import PackCheckpoints, position_of
from study.worker.data import DataCache
from study.worker.failures import DeviceInDoubtError, failed, is_about_devices, is_out_of_memory, reason_of
from study.worker.measure import peak_memory
from study.worker.outputs import to_record
from study.worker.pack import build_pack
from study.worker.pack_size import PackSizer

_LARGE_BYTES = 1 << 28
_STORED_BYTES_A_SECOND = 1e8

SendCheckpoint = Callable[[str, bytes], None]
"""Takes a long task's key and its state."""


def take_over_process(threads: int) -> None:
    """Settings for a process that does nothing else."""
    os.environ["NVIDIA_TF32_OVERRIDE"] = "0"  # NVIDIA's libraries obey this, whatever torch asks of them
    hardware.keep_freed_memory()
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # weight decay drives weights there, where a processor is many times slower


class Executor:
    def __init__(self, options: WorkerOptions, fetch: Fetch, place: Mapping[str, Any] | None = None) -> None:
        self.cache = DataCache(fetch)
        self.captures = options.capture
        self.on_capture_failure: Callable[[str], None] = lambda reason: print(f"note: {reason}", file=sys.stderr)
        self.on_note: Callable[[str], None] = self.on_capture_failure
        self._options = options
        self._is_watching = False
        self._sizer = PackSizer(options)
        self._rehearsed: set[str] = set()
        self._too_large_to_capture: set[str] = set()
        """Pack keys. Each captured phase keeps its own memory, where eager ones share theirs."""
        self._checked_code: set[object] = set()
        """The stage functions, with their own models, whose replayed epochs have been compared with eager ones."""
        self._cpu_only: set[str] = set()
        """The keys of tasks whose own model has failed on the GPU."""
        problem = None if options.device == "cpu" else hardware.gpu_problem()
        self.gpu_problem = problem if options.device == "cuda" else None
        self._gpu = None if options.device == "cpu" or problem else hardware.gpu_device()
        self._place = {"host": socket.gethostname(), **(place or {})}

    def run(self, parcel: Parcel, send: SendCheckpoint | None = None) -> Iterator[Record]:
        """Deal the parcel into packs and train them. Every task gets a record, unless DeviceInDoubtError is raised.

        Users' code is watched here, since these records are to be stored.
        """
        self._is_watching = True
        packable = defaultdict(list)
        for task in parcel.tasks:
            packable[task.pack_key, *position_of(parcel.checkpoints.get(task.key))].append(task)
        for waiting in packable.values():
            while waiting:
                size = self._pack_size(waiting)
                yield from self._train_or_halve(replace(parcel, tasks=waiting[:size]), send)
                waiting = waiting[size:]

    def train(self, parcel: Parcel, send: SendCheckpoint | None = None) -> list[Record]:
        """Train the whole parcel as one pack, without CUDA graphs if it fails with them. Errors are raised."""
        if self.gpu_problem:
            raise StudyError(f"a GPU was asked for, and {self.gpu_problem}")
        task = parcel.tasks[0]
        try:
            return self._train(parcel, send)
        except torch.OutOfMemoryError:
            was_captured = self._gpu and self._capture_for(task) is not Capture.OFF
            if len(parcel.tasks) > 1 or not was_captured:
                raise
            self._too_large_to_capture.add(task.pack_key)
        except CaptureError as error:
            self.captures = False
            self.on_capture_failure(
                f"the stage {task.stage} cannot be replayed as a CUDA graph ({error}), "
                "so the run trains eagerly, which is slower and gives the same results"
            )
            if error.in_doubt:
                raise DeviceInDoubtError(f"a capture was left unfinished: {error}") from error
        except Exception as error:
            if not (len(parcel.tasks) == 1 and self._may_work_on_the_cpu(task, error)):
                raise
            self._cpu_only.add(task.key)
            names = " and ".join(model.name for model in task.own_models.values())
            self.on_note(f"{names} fails on the GPU, so it trains on that worker's CPU: {reason_of(error)}")
        self._free_memory()
        return self._train(parcel, send)

    def pack(self, parcel: Parcel, checkpoints: PackCheckpoints | None = None) -> Pack:
        task, precision = parcel.tasks[0], self._options.precision
        return build_pack(parcel, self.cache, self._device(task), precision, checkpoints, self._capture_for(task))

    def _train(self, parcel: Parcel, send: SendCheckpoint | None) -> list[Record]:
        task = parcel.tasks[0]
        if task.measured and task.pack_key not in self._rehearsed:
            self._rehearsed.add(task.pack_key)
            self._train(parcel, None)  # so that loading data and first imports are not counted
        send_state = partial(_send_checkpoint, send, task) if send and not task.measured else None
        checkpoints = PackCheckpoints([parcel.checkpoints.get(each.key) for each in parcel.tasks], send_state)
        with running(task.user_code, watched=self._is_watching):
            return self._call_stage(parcel, checkpoints)

    def _call_stage(self, parcel: Parcel, checkpoints: PackCheckpoints) -> list[Record]:
        tasks, task = parcel.tasks, parcel.tasks[0]
        pack, function = self.pack(parcel, checkpoints), function_of(task)
        hardware.forbid_tf32()  # for each pack, since a user's code may have allowed it
        for seed_globally in (random.seed, np.random.seed, torch.manual_seed):  # for users' own stages
            seed_globally(task.seed)
        if task.expected_bytes > _LARGE_BYTES:
            hardware.release_freed_memory()  # what earlier stages freed is in pieces of the wrong sizes
        with peak_memory(pack.device) if task.measured else nullcontext([None]) as peak:
            started = time.perf_counter()
            outputs = function(pack) if task.takes_pack else [function(pack.tasks[0])]
            seconds = (time.perf_counter() - started) / len(tasks)
        if len(outputs) != len(tasks) or not all(isinstance(output, Output) for output in outputs):
            wanted = "a list with an Output for each task" if task.takes_pack else "an Output"
            raise TypeError(f"{task.function} must return {wanted}")
        if pack.trainer.has_checked_capture:
            self._checked_code.add(_code_of(task))
        place = self._place_of(task) | {"members": len(tasks)}
        totals = checkpoints.total_seconds(seconds)
        records = [
            to_record(each, pack, member, outputs[member], totals[member], peak[0], place)
            for member, each in enumerate(tasks)
        ]
        state = pack.trainer.paused_state
        if not (state and task.keeps_state):
            return records
        if self._options.drops_cheap_states and not _is_worth_keeping(state, pack.device, seconds * len(tasks)):
            return records
        return [replace(record, state=own) for record, own in zip(records, checkpoints.as_bytes(state, seconds))]

    def _train_or_halve(self, parcel: Parcel, send: SendCheckpoint | None) -> Iterator[Record]:
        """After an error, which may be a lack of memory, the pack is halved until the task at fault is alone."""
        tasks, task = parcel.tasks, parcel.tasks[0]
        try:
            records = self.train(parcel, send)
        except DeviceInDoubtError:
            raise
        except (Exception, SystemExit) as error:
            if is_out_of_memory(error):
                self._sizer.did_not_fit(task.pack_key, len(tasks))
            elif self._gpu and hardware.gpu_problem():  # after some errors, every later call to the GPU fails
                raise DeviceInDoubtError(reason_of(error)) from error
            failure = failed(task, error, self._place_of(task))
        else:
            yield from (_with_accesses(record, task) for record in records)
            return
        if len(tasks) > 1 or failure.transient:
            self._free_memory()
        if len(tasks) == 1:
            yield _with_accesses(failure, task)
            return
        for half in (tasks[: len(tasks) // 2], tasks[len(tasks) // 2 :]):
            yield from self.run(replace(parcel, tasks=half), send)

    def _pack_size(self, waiting: Sequence[PlannedTask]) -> int:
        task = waiting[0]
        if task.alone:
            return 1
        return self._sizer.size(task.pack_key, len(waiting), task.expected_bytes, self._device(task))

    def _may_work_on_the_cpu(self, task: PlannedTask, error: Exception) -> bool:
        """A module that was written on a CPU may make its tensors there."""
        is_on_a_sound_gpu = self._device(task).type != "cpu" and not hardware.gpu_problem()
        return bool(task.own_models) and is_on_a_sound_gpu and is_about_devices(error)

    def _capture_for(self, task: PlannedTask) -> Capture:
        if not self.captures or task.pack_key in self._too_large_to_capture:
            return Capture.OFF
        return Capture.ON if _code_of(task) in self._checked_code else Capture.CHECKED

    def _device(self, task: PlannedTask) -> torch.device:
        return self._gpu if self._gpu and task.gpu and task.key not in self._cpu_only else torch.device("cpu")

    def _place_of(self, task: PlannedTask) -> dict[str, Any]:
        return self._place | {"device": self._device(task).type}

    def _free_memory(self) -> None:
        self.cache.clear()  # it holds index buffers for the larger pack
        gc.collect()
        torch.cuda.empty_cache()


def function_of(task: PlannedTask) -> Any:
    if task.function_code:
        return attribute(task.function_code, task.function.rpartition(":")[2])
    return pkgutil.resolve_name(task.function)


def _is_worth_keeping(state: Weights, device: torch.device, seconds: float) -> bool:
    """A GPU may train a pack's first epochs again in less time than their state takes to reach the store and return."""
    return device.type == "cpu" or sum(tensor.nbytes for tensor in state.values()) < seconds * _STORED_BYTES_A_SECOND


def _code_of(task: PlannedTask) -> object:
    return task.function, *(model.identity for model in task.own_models.values())


def _with_accesses(record: Record, task: PlannedTask) -> Record:
    return replace(record, accesses=accesses(task.user_code)) if task.user_code else record


def _send_checkpoint(send: SendCheckpoint, task: PlannedTask, state: bytes) -> None:
    if has_read_untracked(task.user_code):
        raise OSError("the code has read a file that is not in its key")  # the driver adds it, and starts again
    send(task.key, state)
