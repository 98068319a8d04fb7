"""The tasks whose inputs exist, and which of them go to a worker together."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import count

from study.parcel import PlannedTask
from study.schedule.estimate import Estimator

_MOST_TASKS = 512
_MOST_MEMBERS = 128

_Queue = list[tuple[int, float, str, int, PlannedTask]]


class ReadyTasks:
    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator
        self._queues: dict[tuple[str, bool], _Queue] = defaultdict(list)
        self._retries: list[Sequence[PlannedTask]] = []
        self._order = count()

    def add(self, task: PlannedTask, turn: int = 0) -> None:
        entry = turn, -self._estimator.core_seconds(task), task.pack_key, next(self._order), task
        heapq.heappush(self._queues[task.function, task.gpu], entry)

    def add_together(self, tasks: Sequence[PlannedTask]) -> None:
        """They go first, and with no others."""
        self._retries.append(tasks)

    def count(self, on_gpu: bool) -> int:
        return sum(map(len, self._queues_for(on_gpu))) + sum(map(len, self._retries_for(on_gpu)))

    def take(self, idle_workers: int, seconds: float, on_gpu: bool) -> Sequence[PlannedTask]:
        """Tasks of one stage that take about `seconds`, and leave the other idle workers their share.

        Later stages go first, so that cells finish early; within a stage, earlier turns and then long tasks.
        For a GPU all have one pack key, and the others are left to other workers.
        """
        if retries := self._retries_for(on_gpu):
            self._retries = [other for other in self._retries if other is not retries[0]]
            return retries[0]
        if not (queues := self._queues_for(on_gpu)):
            return []
        queue = max(queues, key=lambda queue: queue[0][-1].depth)
        limit = min(math.ceil(len(queue) / idle_workers), _MOST_MEMBERS if on_gpu else _MOST_TASKS)
        tasks = [heapq.heappop(queue)[-1]]
        planned = self._estimator.seconds(tasks[0])
        while len(tasks) < limit:
            following = queue[0][-1]
            planned += self._estimator.seconds(following)
            if planned > seconds or (on_gpu and following.pack_key != tasks[0].pack_key):
                break
            tasks.append(heapq.heappop(queue)[-1])
        return tasks

    def _queues_for(self, on_gpu: bool) -> list[_Queue]:
        return [queue for queue in self._queues.values() if queue and self._estimator.uses_gpu(queue[0][-1]) == on_gpu]

    def _retries_for(self, on_gpu: bool) -> list[Sequence[PlannedTask]]:
        return [tasks for tasks in self._retries if self._estimator.uses_gpu(tasks[0]) == on_gpu]
