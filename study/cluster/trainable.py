"""The Tune trainable. A trial is a worker, which keeps the data on its device and trains one parcel at each step."""

from __future__ import annotations

import socket
import time
from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, Any

import ray
from ray import tune

from dglmodels.spec.output import uses_test_labels
from study.options import WorkerOptions
from study.parcel import Parcel
from study.store.records import Record
from study.worker.failures import DeviceInDoubtError

if TYPE_CHECKING:
    from study.worker.execute import Executor

_SECONDS_BETWEEN_DELIVERIES = 0.5


@dataclass(frozen=True)
class Checkpoint:
    key: str
    state: bytes


@dataclass(frozen=True)
class CaptureFailed:
    reason: str


@dataclass(frozen=True)
class Note:
    text: str


@dataclass(frozen=True)
class UnusableGpu:
    problem: str


Message = Record | Checkpoint | CaptureFailed | Note | UnusableGpu


class Worker(tune.Trainable):
    def setup(self, config: dict[str, Any]) -> None:
        from study.worker import execute

        self._execute = execute
        self._exchange: Any = ray.get_actor(config["exchange"])
        self._executor: Executor | None = None
        self._data: dict[str, Any] = {}
        """By content key, references into Ray's object store, which copies each part of the data to a node once."""

    def step(self) -> dict[str, Any]:
        posted: Any = ray.get(self._exchange.take.remote(self.trial_id))
        if posted is None:
            return {"done": True}
        parcel, options, data = posted
        self._data.update(data)
        executor = self._executor = self._executor or self._new_executor(options)
        if executor.gpu_problem:
            self._send([UnusableGpu(f"on {socket.gethostname()}, {executor.gpu_problem}")])
            return {"tasks": 0}
        executor.captures &= options.capture
        finished: list[Message] = []
        trained: list[Record] = []
        delivered = time.monotonic()
        try:
            for record in executor.run(parcel, lambda key, state: self._send([Checkpoint(key, state)])):
                finished.append(record)
                trained.append(record.brief())
                if time.monotonic() - delivered > _SECONDS_BETWEEN_DELIVERIES:
                    self._send(finished)
                    finished, delivered = [], time.monotonic()
        except DeviceInDoubtError:
            self._send(finished)
            raise  # Tune ends the process
        self._send(finished)
        return _step_result(parcel, trained)

    def _new_executor(self, options: WorkerOptions) -> Executor:
        place = {"node": ray.get_runtime_context().get_node_id()[-8:], "gpus": list(map(str, ray.get_gpu_ids()))}
        self._execute.take_over_process(options.threads)
        executor = self._execute.Executor(options, lambda key: ray.get(self._data[key]), place)
        executor.on_capture_failure = lambda reason: self._send([CaptureFailed(reason)])
        executor.on_note = lambda text: self._send([Note(text)])
        return executor

    def _send(self, messages: list[Message]) -> None:
        if messages:
            ray.get(self._exchange.send.remote(self.trial_id, messages))


def _step_result(parcel: Parcel, records: list[Record]) -> dict[str, Any]:
    """What Tune shows: the stage, the settings that the tasks share, and their mean metrics without test scores."""
    first, *others = parcel.tasks
    shared = {name: value for name, value in first.params.items() if all(t.params.get(name) == value for t in others)}
    metrics = defaultdict(list)
    for record in records:
        for name, value in record.metrics.items():
            if not uses_test_labels(name):
                metrics[name].append(value)
    return {
        "stage": first.stage,
        "tasks": len(records),
        "failed": sum(record.error is not None for record in records),
        "seeds": sorted({task.seed for task in parcel.tasks}),
        "params": shared,
        "metrics": {name: fmean(values) for name, values in metrics.items()},
    }
