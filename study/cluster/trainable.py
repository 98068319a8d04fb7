"""The Tune trainable. Each trial trains one pack; the actor, with the data on its device, serves trial after trial."""

from __future__ import annotations

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import ray
from ray import tune

from study.worker.job import Job, Settings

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


class PackTrainable(tune.Trainable):
    def setup(self, config: dict[str, Any]) -> None:
        from study.worker import execute

        logging.getLogger("ray.tune").setLevel(logging.ERROR)  # it advises reusing actors, which is done
        self._worker = execute
        self._exchange: Any = ray.get_actor(config["exchange"])
        self._executor: execute.Executor | None = None
        self._data: dict[str, Any] = {}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        order = cast(Order | None, ray.get(self._exchange.take.remote(self.trial_id)))
        if order is None:
            return {"done": True, "tasks": 0}
        self._data.update(order.data)
        if self._executor is None:
            place = {"node": ray.get_runtime_context().get_node_id()[:8], "gpus": list(map(str, ray.get_gpu_ids()))}
            self._executor = self._worker.Executor(order.settings, lambda key: ray.get(self._data[key]), place)
            self._executor.take_over_process()
        materials = self._worker.Materials(order.inputs, order.checkpoints, order.memory)
        finished, delivered = [], time.monotonic()
        for result in self._executor.run(
            order.jobs, materials, lambda key, state: self._send([Checkpoint(key, state)])
        ):
            finished.append(result)
            if time.monotonic() - delivered > _SECONDS_BETWEEN_DELIVERIES:
                self._send(finished)
                finished, delivered = [], time.monotonic()
        self._send(finished)
        return {"done": True, "tasks": len(order.jobs)}

    def _send(self, messages: list[Any]) -> None:
        if messages:
            ray.get(self._exchange.send.remote(messages))
