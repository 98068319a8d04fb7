"""The same for the results folder's own database, many runs at a time.

MLflow's client takes eight transactions for each run. This writes the same rows, through MLflow's own table models.
"""

from __future__ import annotations

import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import isnan
from typing import Any

from mlflow.store.tracking.dbmodels import models
from sqlalchemy import NullPool, create_engine, select, tuple_
from sqlalchemy.dialects.sqlite import insert

from study.tracking.runs import NAME, PARENT, Run, Runs, Update, now

_RUNS, _TAGS, _PARAMS = models.SqlRun.__table__, models.SqlTag.__table__, models.SqlParam.__table__
_METRICS, _LATEST = models.SqlMetric.__table__, models.SqlLatestMetric.__table__


class LocalRuns(Runs):
    batch_size = 200

    def __init__(self, client: Any, experiment: str) -> None:
        super().__init__(client, experiment)
        self._engine = create_engine(client.tracking_uri, poolclass=NullPool, connect_args={"timeout": 60})
        self._artifacts = client.get_experiment(experiment).artifact_location

    def of_store(self, store_id: str) -> Iterator[Run]:
        query = (
            select(_RUNS.c.run_uuid, _RUNS.c.start_time, _RUNS.c.status, _TAGS.c.key, _TAGS.c.value)
            .join_from(_RUNS, _TAGS)
            .where(_RUNS.c.experiment_id == int(self._experiment), _RUNS.c.lifecycle_stage == "active")
            .where(_TAGS.c.key.startswith("study.") | (_TAGS.c.key == PARENT))
            .order_by(_RUNS.c.start_time)
        )
        found: dict[tuple[str, int, bool], dict[str, str]] = defaultdict(dict)
        with self._engine.connect() as connection:
            for run_id, started, status, key, value in connection.execute(query):
                found[run_id, started, status != "RUNNING"][key] = value
        return (Run(*run, tags) for run, tags in found.items() if tags.get("study.store") == store_id)

    def write(self, updates: Sequence[Update]) -> None:
        rows: dict[Any, list[dict[str, Any]]] = {table: [] for table in (_RUNS, _TAGS, _PARAMS, _METRICS, _LATEST)}
        for update in updates:
            run = update.run or Run(uuid.uuid4().hex, now(), False, {})
            if update.ending:
                rows[_RUNS].append(self._run_row(run, update.tags[NAME], *update.ending))
            for table, pairs in ((_TAGS, update.tags), (_PARAMS, update.params)):
                rows[table] += [{"run_uuid": run.id, "key": key, "value": value} for key, value in pairs.items()]
            points = [_metric_row(run, update.stamp, *point) for point in update.points]
            rows[_METRICS] += points
            rows[_LATEST] += {point["key"]: point for point in sorted(points, key=lambda p: p["step"])}.values()
        with self._engine.begin() as connection:
            for table, statement in _statements().items():
                if rows[table]:
                    connection.execute(statement, rows[table])

    def _run_row(self, run: Run, name: str, status: str, milliseconds: int) -> dict[str, Any]:
        return {
            "run_uuid": run.id,
            "experiment_id": int(self._experiment),
            "name": name,
            "status": status,
            "start_time": run.started,
            "end_time": run.started + milliseconds,
            "artifact_uri": f"{self._artifacts}/{run.id}/artifacts",
            "user_id": "unknown",
            "source_type": "UNKNOWN",
            **dict.fromkeys(("source_name", "source_version", "entry_point_name"), ""),
        }


def _metric_row(run: Run, stamp: int, key: str, value: float, step: int) -> dict[str, Any]:
    stored = {"value": 0.0 if isnan(value) else value, "is_nan": isnan(value)}
    return {"run_uuid": run.id, "key": key, "step": step, "timestamp": run.started + stamp, **stored}


def _statements() -> dict[Any, Any]:
    """Runs come first, since the others refer to them."""

    def replacing(table: Any, *columns: str, if_later: bool = False) -> Any:
        statement = insert(table)
        new = statement.excluded
        is_later = tuple_(new.step, new.timestamp) > tuple_(table.c.step, table.c.timestamp) if if_later else None
        changes = {name: new[name] for name in columns}
        return statement.on_conflict_do_update(list(table.primary_key), set_=changes, where=is_later)

    return {
        _RUNS: replacing(_RUNS, "name", "status", "end_time"),
        _TAGS: replacing(_TAGS, "value"),
        _PARAMS: insert(_PARAMS).on_conflict_do_nothing(),
        _METRICS: insert(_METRICS).on_conflict_do_nothing(),
        _LATEST: replacing(_LATEST, "value", "is_nan", "step", "timestamp", if_later=True),
    }
