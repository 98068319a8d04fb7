"""Bringing MLflow in line with a study's results. It can stop anywhere and be run again.

A study has one parent run, and under it a run for each configuration. Runs of configurations that the study no longer
has move under a second parent. Several studies may share an experiment.
"""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from study.digest import digest
from study.report.findings import findings
from study.report.publish import published
from study.report.results import Results
from study.report.scoreboard import ScoredRow
from study.tracking.content import Content, as_key
from study.tracking.experiment import NOTE, experiment_name, experiment_of
from study.tracking.runs import NAME, PARENT, Run, Runs, Update, now
from study.tracking.server import Server
from study.tracking.view import VIEW_TAG, runs_view


class Mirror:
    def __init__(self, server: Server, results: Results, store_id: str) -> None:
        self._client, self._results = server.client(), results
        study, experiment = results.manifest.name, experiment_name(results.manifest)
        self.experiment = experiment_of(self._client, experiment, server.own_artifacts)
        self._runs = _runs_in(server, self._client, self.experiment)
        self._ours = {"study.store": store_id, "study.name": study}
        self._known: dict[str, Run] = {}
        for run in self._runs.of_store(store_id):
            is_this_study = run.tags.get("study.name", experiment) == study
            if is_this_study and self._known.setdefault(run.tags["study.identity"], run) is not run:
                self._client.delete_run(run.id)  # a request that was retried made it twice

    def update(
        self,
        final: bool,
        stopped: Callable[[], bool] = lambda: False,
        on_progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> None:
        """Midway, only configurations whose seeds have all finished are added, and no trial that may yet go on."""
        results, content = self._results, Content(self._results)
        parent = self._parent("study", results.manifest.name, {"study.current": "true"})
        self._client.set_experiment_tag(
            self.experiment, VIEW_TAG, runs_view(results, experiment_name(results.manifest))
        )
        identities = {row.id: self._identity(row) for row in results.rows}
        stale: dict[str, tuple[ScoredRow, dict[str, str]]] = {}
        for row in self._due(final):
            identity, run = identities[row.id], self._known.get(identities[row.id])
            tags = content.tags(row) | self._ours | {PARENT: parent.id, "study.identity": identity}
            if not (run and run.is_finished and all(run.tags.get(k) == tags[k] for k in ("study.version", PARENT))):
                stale[identity] = row, tags
        waiting = list(stale.items())
        for start in range(0, len(waiting), self._runs.batch_size):
            if stopped():
                return
            on_progress(start, len(waiting))
            batch = waiting[start : start + self._runs.batch_size]
            self._runs.write([content.update(row, self._known.get(identity), tags) for identity, (row, tags) in batch])
        if final:
            self._retire(set(identities.values()), parent)
            self._log_study(parent)

    def _due(self, final: bool) -> Iterator[ScoredRow]:
        past_the_pause = {row.slot for row in self._results.rows if not (row.is_paused or row.borrowed_from)}
        for row in self._results.rows:
            if row.is_paused and not (final or row.slot in past_the_pause):
                continue
            if not row.count("pending") or (final and row.count("pending") < len(row.cell_results)):
                yield row

    def _identity(self, row: ScoredRow) -> str:
        """Metrics can be added to a run but never removed, so a run is continued only while its seeds grow."""
        place = row.coordinates["dataset"], row.coordinates.get("variant"), row.slot if row.role != "design" else None
        role = "paused" if row.is_paused else row.role  # its curves and scores end early
        identity, seeds = digest(row.fingerprint, row.params, role, place), set(map(str, row.cells))
        while (run := self._known.get(identity)) and not set(run.tags.get("study.seeds", "").split()) <= seeds:
            identity = digest(identity)
        return identity

    def _parent(self, identity: str, name: str, tags: Mapping[str, str]) -> Run:
        tags = {**tags, **self._ours, "study.identity": identity, NAME: name[:250]}
        run = self._known.get(identity) or self._runs.create(tags)
        if not run.is_finished:
            self._client.set_terminated(run.id)
        return run

    def _retire(self, current: set[str], parent: Run) -> None:
        gone = [run for identity, run in self._known.items() if identity not in current and PARENT in run.tags]
        for run in gone:
            if not run.is_finished:
                self._client.set_terminated(run.id)
        if moving := [run for run in gone if run.tags[PARENT] == parent.id]:
            earlier = self._parent("earlier", f"{self._results.manifest.name} (earlier revisions)", {})
            tags = {"study.current": "false", PARENT: earlier.id}
            no_longer_best = [{"study.best": ""} if run.tags.get("study.best") else {} for run in moving]
            self._runs.write([Update(run=run, tags=tags | more) for run, more in zip(moving, no_longer_best)])

    def _log_study(self, parent: Run) -> None:
        from mlflow.entities import Metric, RunTag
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
            if (results.folder / name).is_file():
                repository.log_artifact(str(results.folder / name), name.rpartition("/")[0] or None)
        tags = {
            NOTE: _as_plain_text([results.manifest.description, *findings(results)]),
            "study.revision": str(results.manifest.revision),
            "study.version": version,
            **self._ours,
        }
        metrics = [Metric(name, value, now(), 0) for name, value in _best_scores(results).items()]
        self._client.log_batch(parent.id, metrics, [], [RunTag(*pair) for pair in tags.items()])


def _runs_in(server: Server, client: Any, experiment: str) -> Runs:
    if server.remote:
        return Runs(client, experiment)
    from study.tracking.local_runs import LocalRuns  # it imports MLflow, which the client has made quiet

    return LocalRuns(client, experiment)


def _best_scores(results: Results) -> dict[str, float]:
    """With several data sets, each one's under its name."""
    is_single = len(results.by_dataset("design", "base", "winner")) == 1
    return {
        metric if is_single else as_key(f"best/{dataset.strip('./')}/{metric}"): estimate.mean
        for dataset, row in results.best.items()
        for metric in results.leading_metrics
        if (estimate := row.estimate(metric))
    }


def _as_plain_text(sentences: Sequence[str]) -> str:
    """A note is rendered as Markdown, where an indented block is plain text."""
    lines = [line for sentence in sentences for line in textwrap.wrap(" ".join(sentence.split()), 100)]
    return "".join(f"    {line}\n" for line in lines)[:5000]
