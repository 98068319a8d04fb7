"""Reading and writing an experiment's runs, through MLflow's client."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

PARENT, NAME = "mlflow.parentRunId", "mlflow.runName"
_METRICS_IN_A_REQUEST = 800


class Point(NamedTuple):
    key: str
    value: float
    step: int


@dataclass(frozen=True)
class Run:
    id: str
    started: int
    """In milliseconds."""
    is_finished: bool
    tags: Mapping[str, str]
    """Ours, and its parent."""


@dataclass(frozen=True, kw_only=True)
class Update:
    run: Run | None
    """None for a new one."""
    tags: Mapping[str, str]
    params: Mapping[str, str] = field(default_factory=dict)
    points: Sequence[Point] = ()
    stamp: int = 0
    """The points' time, after the run's start. Equal points with equal times are stored once, and a later time wins."""
    ending: tuple[str, int] | None = None
    """Its status and its milliseconds."""


def now() -> int:
    return round(1e3 * time.time())


class Runs:
    batch_size = 1

    def __init__(self, client: Any, experiment: str) -> None:
        self._client, self._experiment = client, experiment

    def of_store(self, store_id: str) -> Iterator[Run]:
        """The oldest first."""
        token, ours = None, f"tags.`study.store` = '{store_id}'"
        while True:
            page = self._client.search_runs(
                [self._experiment], ours, max_results=1000, order_by=["start_time"], page_token=token
            )
            for run in page:
                tags = {name: value for name, value in run.data.tags.items() if name.startswith(("study.", PARENT))}
                yield Run(run.info.run_id, run.info.start_time, run.info.status != "RUNNING", tags)
            if not (token := page.token):
                return

    def create(self, tags: Mapping[str, str]) -> Run:
        info = self._client.create_run(self._experiment, tags=dict(tags)).info
        return Run(info.run_id, info.start_time, False, tags)

    def write(self, updates: Sequence[Update]) -> None:
        """The version tag goes in the last request with data, so a write that was cut short is made again."""
        from mlflow.entities import Metric, Param, RunTag

        for update in updates:
            run = update.run or self.create({k: v for k, v in update.tags.items() if k != "study.version"})
            metrics = [Metric(key, value, run.started + update.stamp, step) for key, value, step in update.points]
            while len(metrics) > _METRICS_IN_A_REQUEST:
                self._client.log_batch(run.id, metrics[:_METRICS_IN_A_REQUEST])
                metrics = metrics[_METRICS_IN_A_REQUEST:]
            params = [Param(*pair) for pair in update.params.items()]
            self._client.log_batch(run.id, metrics, params, [RunTag(*pair) for pair in update.tags.items()])
            if update.ending:
                status, milliseconds = update.ending
                self._client.set_terminated(run.id, status, run.started + milliseconds)
