"""Between the scheduler and the workers: how many there are, and who trains which parcel.

A worker gets a parcel only once it is up, so no parcel waits for a node that is starting or busy.
"""

from __future__ import annotations

import math
import time
import uuid
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from study.cluster.autoscaler import is_adding_nodes
from study.cluster.capacity import DRIVER_ADVICE, cpu_fallback_note
from study.cluster.exchange import Exchange
from study.cluster.nodes import Cluster
from study.cluster.pool import Assignment, Pool
from study.cluster.trainable import CaptureFailed, Checkpoint, Message, Note, UnusableGpu
from study.errors import RunError, StudyError
from study.options import WorkerOptions
from study.parcel import Fetch, Parcel
from study.schedule.scheduler import Scheduler

_CPU_PARCEL_SECONDS, _GPU_PARCEL_SECONDS, _LONGEST_PARCEL_SECONDS = 2, 20, 45
_POLL_SECONDS = 0.25
_FAILED_STARTS = 5
_PATIENCE_SECONDS = 30
_IDLE_SECONDS = 60


class Dispatcher:
    def __init__(
        self,
        scheduler: Scheduler,
        cluster: Cluster,
        options: WorkerOptions,
        fetch: Fetch,
        tick: Callable[[float, int], None],
    ) -> None:
        """`tick` is called now and then with the seconds left and the workers."""
        self._scheduler, self._cluster, self._fetch, self._tick = scheduler, cluster, fetch, tick
        self._options = replace(options, gpu_share=cluster.gpu_share, drops_cheap_states=True)
        self.exchange_name = f"study-exchange-{uuid.uuid4().hex}"
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        actor: Any = ray.remote(Exchange)
        self._exchange = actor.options(
            name=self.exchange_name, num_cpus=0, scheduling_strategy=here, max_concurrency=100_000
        ).remote()
        self._pools = self._gpus, self._cpus = Pool(on_gpu=True), Pool(on_gpu=False)
        self._data: dict[str, Any] = {}
        self._may_use_gpus = cluster.may_use_gpus
        self._notes: set[Note] = set()
        self._polled = time.monotonic()
        scheduler.estimator.on_gpu = cluster.needs_gpus
        self._survey()

    @property
    def is_done(self) -> bool:
        return not self._scheduler.unsettled

    @property
    def workers(self) -> int:
        """The most that were asked for at once, of the kinds that trained."""
        return self._cpus.most_open + (self._gpus.most_open if self._scheduler.estimator.on_gpu else 0)

    def admit(self, trial: str) -> Pool | None:
        """The pool that wants another worker, if any does."""
        for pool in self._pools:
            if pool.open < min(pool.wanted, self._demand(pool)):
                pool.starting.add(trial)
                pool.most_open = max(pool.most_open, pool.open)
                return pool
        return None

    def on_worker_free(self, trial: str) -> None:
        """It has started, or has ended a step."""
        self._collect()
        pool = self._pool_of(trial)
        if pool and trial not in pool.parked:
            if trial in pool.starting and not self.is_done:
                pool.failed_starts, pool.grew_at = 0, time.monotonic()
                self._survey()  # its node may be new
            pool.remove(trial)
            pool.idle[trial] = time.monotonic()
        self._hand_out()

    def on_worker_lost(self, trial: str, error: BaseException) -> None:
        self._collect()
        if pool := self._pool_of(trial):
            if trial in pool.starting:
                pool.failed_starts += 1
                if pool.failed_starts >= _FAILED_STARTS * pool.most_open:
                    raise RunError(f"workers keep failing to start; `study doctor` checks the nodes.\n{error}")
            if parcel := pool.remove(trial):
                self._scheduler.lose(parcel, str(error).strip().splitlines()[-1][:300])
        self._hand_out()

    def poll(self) -> None:
        if self.is_done or time.monotonic() - self._polled < _POLL_SECONDS:
            return
        self._polled = time.monotonic()
        if any(pool.busy for pool in self._pools):
            self._collect()
        self._survey()
        self._hand_out()
        for pool in self._pools:
            self._mind_waiting(pool)
        self._tick(max(map(self._seconds_left, self._pools)), max(self.workers, 1))

    def close(self) -> None:
        ray.kill(self._exchange)

    def _pool_of(self, trial: str) -> Pool | None:
        return next((pool for pool in self._pools if trial in pool), None)

    def _served_by(self, pool: Pool) -> list[bool]:
        """The queues that it serves, each by its `on_gpu`. Where nodes declare no cores, GPU workers serve both."""
        if self._scheduler.estimator.on_gpu and not (self._cpus.room or self._cluster.autoscaled):
            return [True, False] if pool.on_gpu else []
        return [pool.on_gpu]

    def _demand(self, pool: Pool) -> int:
        """At first, workers also start for tasks that wait for their inputs, to be up when those are."""
        if pool.has_shrunk:
            return len(pool.busy) + sum(map(self._scheduler.ready.count, self._served_by(pool)))
        return sum(map(self._scheduler.backlog.count, self._served_by(pool)))

    def _survey(self) -> None:
        """Nodes come and go, and a GPU may turn out to be unusable."""
        gpus, cpus, cluster, estimator = self._gpus, self._cpus, self._cluster, self._scheduler.estimator
        gpus.room = cluster.room(on_gpu=True) - len(gpus.parked) if self._may_use_gpus else 0
        cpus.room = cluster.room(on_gpu=False)
        if gpus.room > 0:
            estimator.on_gpu = True
        elif gpus.parked and estimator.on_gpu:
            problem = next(iter(gpus.parked.values()))
            if cluster.needs_gpus or not (cpus.room or cluster.autoscaled):
                raise StudyError(f"torch can use none of the GPUs: {problem}. {DRIVER_ADVICE}")
            cluster.say(f"note: {cpu_fallback_note(problem)}")
            estimator.on_gpu = self._may_use_gpus = False  # for good, or an autoscaler would add such nodes without end
        free_cores = cpus.room - gpus.running  # a GPU's worker asks for no core, and yet keeps one busy
        gpus.wanted = cluster.wanted_workers(True, gpus.room, self._scheduler.backlog.seconds(True))
        cpus.wanted = cluster.wanted_workers(False, free_cores, self._scheduler.backlog.seconds(False))

    def _mind_waiting(self, pool: Pool) -> None:
        now, request = time.monotonic(), self._cluster.request(pool.on_gpu)
        if pool.running or not (pool.starting and self._demand(pool)):
            pool.served_at = now
        if now - pool.served_at < _PATIENCE_SECONDS:
            return
        pool.served_at = now
        if self._cluster.autoscaled and not pool.room and not is_adding_nodes():
            raise RunError(f"no node has {request}, and the autoscaler is adding none. Check its node types and limits")
        if pool.on_gpu and not (pool.room or self._cluster.autoscaled or self._cluster.needs_gpus):
            self._cluster.say("note: the cluster's GPUs have gone, so the cores train until one is back")
            self._scheduler.estimator.on_gpu = False
            return
        free = {kind: ray.available_resources().get(kind, 0) for kind in request}
        self._cluster.say(f"waiting for a worker with {request}; the cluster has {free} free")

    def _seconds_left(self, pool: Pool) -> float:
        """A pack reports only at its end, so the time that it has run counts as done."""
        scheduler, now = self._scheduler, time.monotonic()
        work, longest = sum(map(scheduler.backlog.seconds, self._served_by(pool))), 0.0
        for assignment in pool.busy.values():
            expected = sum(map(scheduler.estimator.seconds, scheduler.unfinished(assignment.parcel)))
            done = min(now - assignment.heard_at, expected)
            work, longest = work - done, max(longest, expected - done)
        return max(work / max(len(pool.busy) + pool.available, 1), longest)

    def _collect(self) -> None:
        for trial, message in ray.get(self._exchange.collect.remote()):
            self._receive(trial, message)

    def _receive(self, trial: str, message: Message) -> None:
        if isinstance(message, Checkpoint):
            self._scheduler.store.put_checkpoint(message.key, message.state)
        elif isinstance(message, CaptureFailed):
            if self._options.capture:
                self._cluster.say(f"note: {message.reason}")
            self._options = replace(self._options, capture=False)
        elif isinstance(message, Note):
            if message not in self._notes:
                self._cluster.say(f"note: {message.text}")
            self._notes.add(message)
        elif isinstance(message, UnusableGpu):
            self._park(trial, message.problem)
        else:
            if (pool := self._pool_of(trial)) and trial in pool.busy:
                pool.busy[trial].heard_at = time.monotonic()
            self._scheduler.finish(message)

    def _park(self, trial: str, problem: str) -> None:
        if parcel := self._gpus.remove(trial):
            self._scheduler.give_back(parcel)
        is_news = problem not in self._gpus.parked.values()
        self._gpus.parked[trial] = problem
        self._survey()
        if is_news and self._gpus.room > 0:
            self._cluster.say(f"note: a GPU is left out: {problem}")

    def _hand_out(self) -> None:
        for pool in self._pools:
            while pool.idle and (parcel := self._next_parcel(pool)):
                trial, _ = pool.idle.popitem()  # the newest, so that those not needed grow old
                self._post(trial, parcel, pool)
                pool.busy[trial] = Assignment(parcel)
            unwanted = [trial for trial, since in pool.idle.items() if time.monotonic() - since > _IDLE_SECONDS]
            if self.is_done or (pool.on_gpu and not self._may_use_gpus):
                unwanted = [*pool.idle, *pool.parked]
            for trial in unwanted:
                self._exchange.post.remote(trial, None)
                pool.remove(trial)
                pool.has_shrunk = True

    def _next_parcel(self, pool: Pool) -> Parcel | None:
        devices = math.ceil(pool.available * self._cluster.gpu_share) if pool.on_gpu else pool.available
        for on_gpu in self._served_by(pool):
            seconds = (_GPU_PARCEL_SECONDS if on_gpu else _CPU_PARCEL_SECONDS) * (self._options.pack or 1)
            if parcel := self._scheduler.next_parcel(devices, min(seconds, _LONGEST_PARCEL_SECONDS), on_gpu):
                return parcel
        return None

    def _post(self, trial: str, parcel: Parcel, pool: Pool) -> None:
        needed = {key for task in parcel.tasks for key in task.data.arrays.values()}
        for key in needed - self._data.keys():
            self._data[key] = ray.put({name: np.asarray(array) for name, array in self._fetch(key).items()})
        # Ray passes arrays without copying them.
        inputs = {key: np.frombuffer(content, np.uint8) for key, content in parcel.inputs.items()}
        options = replace(self._options, device="cuda" if pool.on_gpu else "cpu")  # one without a GPU may see them all
        data = {key: self._data[key] for key in needed}
        self._exchange.post.remote(trial, (replace(parcel, inputs=inputs), options, data))
