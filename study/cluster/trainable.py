"""The Tune trainable. A trial is a worker, which keeps the data on its device and trains one parcel at each step."""

from __future__ import annotations

import socket
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import ray
from ray import tune

from study.store.records import Result
from study.worker.failures import DeviceInDoubtError
from study.worker.job import Job, Settings

if TYPE_CHECKING:
    from study.worker.execute import Executor

_SECONDS_BETWEEN_DELIVERIES = 0.5


@dataclass(frozen=True)
class Order:
    settings: Settings
    jobs: Sequence[Job]
    inputs: Mapping[str, Any]
    checkpoints: Mapping[str, bytes]
    memory: Mapping[str, float]
    data: Mapping[str, Any]
    """References into Ray's object store, which copies each to a node once."""


@dataclass(frozen=True)
class Checkpoint:
    key: str
    state: bytes


@dataclass(frozen=True)
class CaptureFailed:
    reason: str


@dataclass(frozen=True)
class UnusableGpu:
    problem: str


Message = Result | Checkpoint | CaptureFailed | UnusableGpu


class PackTrainable(tune.Trainable):
    def setup(self, config: dict[str, Any]) -> None:
        from study.worker import execute

        self._worker = execute
        self._exchange: Any = ray.get_actor(config["exchange"])
        self._executor: Executor | None = None
        self._data: dict[str, Any] = {}

    def step(self) -> dict[str, Any]:
        order = cast(Order | None, ray.get(self._exchange.take.remote(self.trial_id)))
        if order is None:
            return {"done": True}
        self._data.update(order.data)
        executor = self._executor = self._executor or self._new_executor(order.settings)
        if executor.gpu_problem:
            self._send([UnusableGpu(f"on {socket.gethostname()}, {executor.gpu_problem}")])
            return {"tasks": 0}
        executor.captures &= order.settings.capture
        materials = self._worker.Materials(order.inputs, order.checkpoints, order.memory)
        finished: list[Message] = []
        delivered = time.monotonic()
        try:
            for result in executor.run(order.jobs, materials, lambda key, state: self._send([Checkpoint(key, state)])):
                finished.append(result)
                if time.monotonic() - delivered > _SECONDS_BETWEEN_DELIVERIES:
                    self._send(finished)
                    finished, delivered = [], time.monotonic()
        except DeviceInDoubtError:
            self._send(finished)
            raise  # Tune ends the process
        self._send(finished)
        return {"tasks": len(order.jobs)}

    def _new_executor(self, settings: Settings) -> Executor:
        place = {"node": ray.get_runtime_context().get_node_id()[-8:], "gpus": list(map(str, ray.get_gpu_ids()))}
        self._worker.take_over_process(settings.threads)
        executor = self._worker.Executor(settings, lambda key: ray.get(self._data[key]), place)
        executor.on_capture_failure = lambda reason: self._send([CaptureFailed(reason)])
        return executor

    def _send(self, messages: list[Message]) -> None:
        if messages:
            ray.get(self._exchange.send.remote(self.trial_id, messages))
