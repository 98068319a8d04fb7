"""Bringing MLflow in line with a study's results. It can stop anywhere and be run again.

An experiment holds one parent run, and under it a run for each configuration. Runs of configurations that the study
no longer has move under a second parent.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from math import ceil, isfinite, nan
from pathlib import Path
from typing import Any

from study.digest import digest
from study.report.findings import findings
from study.report.publish import published
from study.report.results import Results
from study.report.scoreboard import ScoredRow
from study.report.wording import is_score
from study.spec.yaml_file import inline
from study.tracking.experiment import experiment_of
from study.tracking.view import VIEW, runs_view

_PARENT, _NAME = "mlflow.parentRunId", "mlflow.runName"
_CURVE_POINTS = 50

_Point = tuple[str, float, int]
"""A metric's name, value and step."""


@dataclass(frozen=True)
class _Run:
    id: str
    started: int
    is_finished: bool
    tags: Mapping[str, str]


class Mirror:
    def __init__(self, client: Any, results: Results, store_id: str, artifacts: Path | None) -> None:
        self._client, self._results, self._store_id = client, results, store_id
        self.experiment = experiment_of(client, results.manifest.name, artifacts)
        self._runs: dict[str, _Run] = {}
        for run in self._existing():
            if self._runs.setdefault(run.tags["study.identity"], run) is not run:
                client.delete_run(run.id)  # a request that was retried made it twice

    def update(self, final: bool, stopped: Callable[[], bool] = lambda: False) -> None:
        """Midway, only configurations whose seeds have all finished are added, and no trial that may yet go on."""
        manifest = self._results.manifest
        parent = self._open("study", manifest.name, {"study.current": "true"})
        self._finish(parent)
        self._client.set_experiment_tag(self.experiment, f"mlflow.sharedViewState.{VIEW}", runs_view(self._results))
        current = set()
        past_the_pause = {row.slot for row in self._results.rows if not (row.is_paused or row.borrowed_from)}
        for row in self._results.rows:
            if stopped():
                return
            current.add(identity := self._identity(row))
            if row.is_paused and not (final or row.slot in past_the_pause):
                continue
            if not row.count("pending") or (final and row.count("pending") < len(row.cell_results)):
                self._log_configuration(identity, row, parent)
        if final:
            self._retire(current, parent)
            self._log_study(parent)

    def _existing(self) -> Iterator[_Run]:
        token = None
        while True:
            ours = f"tags.`study.store` = '{self._store_id}'"
            page = self._client.search_runs(
                [self.experiment], ours, max_results=1000, order_by=["start_time"], page_token=token
            )
            for run in page:
                tags = {name: value for name, value in run.data.tags.items() if name.startswith(("study.", _PARENT))}
                yield _Run(run.info.run_id, run.info.start_time, run.info.status != "RUNNING", tags)
            if not (token := page.token):
                return

    def _identity(self, row: ScoredRow) -> str:
        """Metrics can be added to a run but never removed, so a run is continued only while its seeds grow."""
        place = row.coordinates["dataset"], row.coordinates.get("variant"), row.slot if row.role != "design" else None
        role = "paused" if row.is_paused else row.role  # its curves and scores end early
        identity = digest(row.fingerprint, row.params, role, place)
        while (run := self._runs.get(identity)) and not set(run.tags.get("study.seeds", "").split()) <= set(
            map(str, row.cells)
        ):
            identity = digest(identity)
        return identity

    def _open(self, identity: str, name: str, tags: Mapping[str, str]) -> _Run:
        if identity not in self._runs:
            tags = {**tags, "study.store": self._store_id, "study.identity": identity}
            info = self._client.create_run(self.experiment, tags=tags, run_name=name[:250]).info
            self._runs[identity] = _Run(info.run_id, info.start_time, False, tags)
        return self._runs[identity]

    def _finish(self, run: _Run) -> None:
        if not run.is_finished:
            self._client.set_terminated(run.id)

    def _log_configuration(self, identity: str, row: ScoredRow, parent: _Run) -> None:
        results = self._results
        name, comparison = results.name_of(row), results.comparisons.get(row.id)
        errors = sorted({cell.error for cell in row.cell_results if cell.error})
        tags = {
            _PARENT: parent.id,
            _NAME: name[:250],
            "study.current": "true",
            "study.role": "pruned" if row.pruned else row.role,
            "study.seeds": " ".join(str(cell.seed) for cell in row.cell_results if cell.metrics)[:5000],
            "study.verdict": comparison.verdict if comparison else "",
            "study.settings": results.settings_of(row)[:5000],
            "study.error": "; ".join(errors)[:2000],
        }
        version = digest(tags, [cell.status for cell in row.cell_results], comparison and comparison.difference.mean)
        run = self._open(identity, name, {_PARENT: parent.id, "study.seeds": tags["study.seeds"]})
        if run.tags.get("study.version") == version and run.tags[_PARENT] == parent.id and run.is_finished:
            return
        params = {"method": row.method, **row.params, **{k: v for k, v in row.coordinates.items() if v is not None}}
        points = self._points(row, run)
        self._write(run, points, params, tags | {"study.version": version})
        # The run's duration is the training time of all its seeds, shared stages included.
        seconds = sum(
            cell.metrics.get(f"{stage}_seconds", 0) for cell in row.cell_results for stage in row.cells[cell.seed]
        )
        self._client.set_terminated(run.id, "FAILED" if errors else "FINISHED", run.started + round(1e3 * seconds))

    def _points(self, row: ScoredRow, run: _Run) -> list[_Point]:
        """A mean's step is its number of seeds. MLflow cannot remove a metric, so one that no longer holds gets NaN."""
        results, seeds = self._results, len(row.cells) - row.count("pending")
        # A number is a metric too, because MLflow sorts parameters as text.
        points = [(f"param.{name}", value, 0) for name, value in row.params.items() if type(value) in (int, float)]
        points += [("seeds", seeds, seeds), ("failed", row.count("failed"), seeds)]
        has_since_failed = run.tags.get("study.version") and row.count("failed")
        in_detail = {name for name in results.metrics if is_score(name) and not results.is_side_score(name)}
        for metric in results.metrics:
            if estimate := row.estimate(metric):
                points.append((metric, estimate.mean, seeds))
                if metric in in_detail and estimate.std is not None:
                    points += [(f"{metric}_std", estimate.std, seeds), (f"{metric}_ci95", estimate.margin, seeds)]
            elif has_since_failed and any(metric in cell.metrics for cell in row.cell_results):
                points.append((metric, nan, seeds))
        for cell in row.cell_results:
            points += [(f"seed/{name}", value, cell.seed) for name, value in cell.metrics.items() if name in in_detail]
        if comparison := results.comparisons.get(row.id):
            points.append(("difference", comparison.difference.mean, seeds))
        elif run.tags.get("study.verdict"):
            points.append(("difference", nan, seeds))
        for name, (curve,) in results.curves(row, seeds=1).items():
            steps = [int(x) for x in curve.x] if all(x % 1 == 0 for x in curve.x) else range(len(curve.x))
            thinned = list(zip(curve.y, steps))[:: ceil(len(curve.x) / _CURVE_POINTS)]
            points += [(f"curve/{name}", y, step) for y, step in thinned if isfinite(y)]
        return points

    def _write(self, run: _Run, points: list[_Point], params: Mapping[str, Any], tags: Mapping[str, str]) -> None:
        """The version tag goes last or in the same request, so a write that was cut short is made again."""
        from mlflow.entities import Metric, Param, RunTag

        # Equal points with equal times are stored once. Of two values at one step, the later time wins.
        stamp = int(run.tags.get("study.writes", 0)) + 1
        logged = set(run.tags.get("study.seeds", "").split()) if "study.version" in run.tags else None
        if logged is not None:
            points = [
                (key, value, step)
                for key, value, step in points
                if not (key.startswith(("curve/", "param.")) and logged)
                and not (key.startswith("seed/") and str(step) in logged)
            ]
        metrics = [Metric(_key(key), float(value), run.started + stamp, step) for key, value, step in points]
        settings = [Param(_key(name), inline(value)[:6000]) for name, value in params.items()] if logged is None else []
        marks = [
            RunTag(name, value)
            for name, value in {**tags, "study.writes": str(stamp)}.items()
            if value or name in run.tags
        ]
        while len(metrics) > 800:
            self._client.log_batch(run.id, metrics[:800])
            metrics = metrics[800:]
        self._client.log_batch(run.id, metrics, settings, marks)

    def _retire(self, current: set[str], parent: _Run) -> None:
        for identity, run in list(self._runs.items()):
            if identity not in current and _PARENT in run.tags:
                if run.tags[_PARENT] == parent.id:
                    earlier = self._open("earlier", f"{self._results.manifest.name} (earlier revisions)", {})
                    self._client.set_tag(run.id, "study.current", "false")
                    self._client.set_tag(run.id, _PARENT, earlier.id)
                self._finish(run)
        if "earlier" in self._runs:
            self._finish(self._runs["earlier"])

    def _log_study(self, parent: _Run) -> None:
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        results = self._results
        version, files = published(results.folder)
        # The client cannot delete artifacts.
        location = self._client.get_run(parent.id).info.artifact_uri
        repository = get_artifact_repository(location, tracking_uri=self._client.tracking_uri)
        listed = {entry.path for entry in repository.list_artifacts("")}
        if parent.tags.get("study.version") == version and "report.html" in listed:
            return
        for stale in listed & {"figures", "tables"}:
            repository.delete_artifacts(stale)
        for name in [*files, "cells.csv", "summary.csv"]:
            repository.log_artifact(str(results.folder / name), name.rpartition("/")[0] or None)
        # The note is rendered as Markdown, where an indented block is plain text.
        note = "".join(f"    {' '.join(sentence.split())}\n" for sentence in findings(results))[:5000]
        for name, value in {
            "mlflow.note.content": note,
            "study.revision": results.manifest.revision,
            "study.version": version,
        }.items():
            self._client.set_tag(parent.id, name, value)


def _key(name: str) -> str:
    return re.sub(r"[^\w./ -]|\.\.+|//+", "_", name).strip("/")[:240]
