"""Between the scheduler and the trials: who trains which pack.

A trial gets its pack only once its worker is up. So no pack waits for a node that is starting or busy, and a worker
with nothing to do yet stays alive, where Tune would drop it and pay for a new one later.
"""

from __future__ import annotations

import math
import time
import uuid
from collections.abc import Callable
from typing import Any

import numpy as np
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from study.cluster.connection import Cluster
from study.cluster.exchange import Exchange
from study.cluster.trainable import Checkpoint, Order
from study.engine.scheduler import Parcel, Scheduler
from study.errors import RunError
from study.worker.job import Settings

_PACK_SECONDS = {"cpu": 2.0, "gpu": 20.0}
_POLL_SECONDS = 0.25
_FAILED_STARTS = 5
_PATIENCE_SECONDS = 30


class Dispatcher:
    def __init__(self, scheduler: Scheduler, cluster: Cluster, settings: Settings, tick: Callable[[int], None]) -> None:
        self._scheduler, self._cluster, self._settings, self._tick = scheduler, cluster, settings, tick
        self.exchange_name = f"study-exchange-{uuid.uuid4().hex}"
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        actor: Any = ray.remote(Exchange)
        self._exchange = actor.options(
            name=self.exchange_name, num_cpus=0, scheduling_strategy=here, max_concurrency=100_000
        ).remote()
        self._slots = cluster.slots()
        self._starting: set[str] = set()
        self._idle: list[str] = []
        self._busy: dict[str, Parcel] = {}
        self._data: dict[str, Any] = {}
        self._failed_starts = self._most_work = 0
        self._polled = self._active = time.monotonic()

    @property
    def is_done(self) -> bool:
        return not self._scheduler.unsettled

    def admit(self, trial: str) -> bool:
        """Whether to open another trial."""
        open_trials = len(self._starting) + len(self._idle) + len(self._busy)
        # By the most work there has been, so that workers outlive the lull between a search's rounds.
        self._most_work = max(self._most_work, len(self._scheduler.unsettled))
        if open_trials >= min(self._slots, self._most_work):
            return False
        self._starting.add(trial)
        return True

    def started(self, trial: str) -> None:
        self._starting.discard(trial)
        self._idle.append(trial)
        self._hand_out()

    def ended(self, trial: str, error: BaseException | None = None) -> None:
        self._collect()
        self._starting.discard(trial)
        self._idle = [other for other in self._idle if other != trial]
        cause = str(error).strip().splitlines()[-1][:300] if error else ""
        if parcel := self._busy.pop(trial, None):
            self._failed_starts = 0
            self._scheduler.lose(parcel, cause)
        elif error:
            self._failed_starts += 1
            if self._failed_starts >= _FAILED_STARTS * self._slots:
                raise RunError(f"workers keep failing to start; `study doctor` checks the nodes.\n{error}")
        self._hand_out()

    def poll(self) -> None:
        now = time.monotonic()
        if now - self._polled < _POLL_SECONDS:
            return
        self._polled, self._slots = now, self._cluster.slots()
        if self._busy or self._idle:
            self._active = now
            self._collect()
            self._hand_out()
        elif now - self._active > _PATIENCE_SECONDS:
            self._active = now
            free = {kind: ray.available_resources().get(kind, 0) for kind in self._cluster.request}
            self._cluster.say(f"waiting for a worker with {self._cluster.request}; the cluster has {free} free")
        self._tick(max(len(self._busy), 1))

    def close(self) -> None:
        ray.kill(self._exchange)

    def _collect(self) -> None:
        for message in ray.get(self._exchange.collect.remote()):
            if isinstance(message, Checkpoint):
                self._scheduler.store.put_checkpoint(message.key, message.state)
            else:
                self._scheduler.finish(message)

    def _hand_out(self) -> None:
        seconds = _PACK_SECONDS["gpu" if self._cluster.on_gpu else "cpu"] * (self._settings.members or 1)
        while self._idle:
            devices = math.ceil((len(self._idle) + len(self._starting)) * self._cluster.gpu_share)
            parcel = self._scheduler.next_parcel(devices, min(seconds, 45), one_pack=self._cluster.on_gpu)
            if parcel is None and not self.is_done:
                return
            trial = self._idle.pop()
            self._exchange.post.remote(trial, parcel and self._order(parcel))
            if parcel:
                self._busy[trial] = parcel

    def _order(self, parcel: Parcel) -> Order:
        needed = {key: task.dataset for task in parcel.tasks for key in task.job.data.arrays.values()}
        for key in needed.keys() - self._data.keys():
            self._data[key] = ray.put({name: np.asarray(array) for name, array in needed[key].arrays(key).items()})
        return Order(
            self._settings,
            parcel.jobs,
            {key: np.frombuffer(content, np.uint8) for key, content in parcel.inputs.items()},
            parcel.checkpoints,
            {task.key: task.cost.memory for task in parcel.tasks if task.cost},
            {key: self._data[key] for key in needed},
        )
