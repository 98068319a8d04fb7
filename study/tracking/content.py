"""What a configuration's run holds."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from math import ceil, isclose, isfinite, nan

from dglmodels.metrics import usual_metrics
from dglmodels.spec.output import Curve
from study.digest import digest
from study.report.results import Results
from study.report.scoreboard import ScoredRow
from study.report.wording import metric_in
from study.spec.yaml_file import inline
from study.tracking.runs import NAME, Point, Run, Update

_CURVE_POINTS = 50
_LONGEST_TAG = 5000
_SUFFIXES = {1: "", 100: "_percent", 1000: "_per_mille", 10**6: "_per_million"}


class Content:
    def __init__(self, results: Results) -> None:
        self._results = results
        names = usual_metrics(results.manifest.metric)
        self._in_detail = {f"{split}_{name}" for split in ("val", "test") for name in names}
        self._metrics = [name for name in results.metrics if self._is_mirrored(name)]
        self._best = {row.id for row in results.best.values()}
        self._varied = {*results.manifest.columns, *results.unnamed_columns}

    def tags(self, row: ScoredRow) -> dict[str, str]:
        results = self._results
        tags = {
            NAME: results.name_of(row)[:250],
            "study.current": "true",
            "study.role": "pruned" if row.pruned else row.role,
            "study.best": "true" if row.id in self._best else "",
            "study.seeds": " ".join(str(cell.seed) for cell in row.cell_results if cell.metrics),
            "study.verdict": self._verdict(row),
            "study.settings": results.settings_of(row),
            "study.error": "; ".join(sorted({cell.error for cell in row.cell_results if cell.error})),
        }
        comparison = results.comparisons.get(row.id)
        version = digest(tags, [cell.status for cell in row.cell_results], comparison and comparison.difference.mean)
        return {name: value[:_LONGEST_TAG] for name, value in tags.items()} | {"study.version": version}

    def update(self, row: ScoredRow, run: Run | None, tags: dict[str, str]) -> Update:
        """Only what the run does not have yet."""
        before = run.tags if run and "study.version" in run.tags else {}
        logged = set(before.get("study.seeds", "").split())
        points = [*self._means(row, was_written=bool(before)), *self._by_seed(row, without=logged)]
        if comparison := self._results.comparisons.get(row.id):
            points.append(Point("difference", comparison.difference.mean, _finished_seeds(row)))
        elif before and row.reference:
            points.append(Point("difference", nan, _finished_seeds(row)))
        if not logged:
            points += [*self._numeric_params(row), *self._curves(row)]
        params = {"method": row.method, **row.params, **{k: v for k, v in row.coordinates.items() if v is not None}}
        stamp = int(before.get("study.writes", 0)) + 1
        # The run's duration is the training time of all its seeds, shared stages included.
        seconds = sum(c.metrics.get(f"{stage}_seconds", 0) for c in row.cell_results for stage in row.cells[c.seed])
        return Update(
            run=run,
            tags={name: value for name, value in tags.items() if value or name in before}
            | {"study.writes": str(stamp)},
            params={} if before else {as_key(name): inline(value)[:6000] for name, value in params.items()},
            points=[Point(as_key(key), float(value), step) for key, value, step in points],
            stamp=stamp,
            ending=("FAILED" if row.count("failed") else "FINISHED", round(1e3 * seconds)),
        )

    def _is_mirrored(self, name: str) -> bool:
        """Of the many further scores, such as those of earlier stages or under noise, only the study's own."""
        if name in self._in_detail or not (metric := metric_in(name)):
            return True
        return metric == self._results.manifest.metric and (self._results.score_metric in name or "val_" not in name)

    def _verdict(self, row: ScoredRow) -> str:
        results = self._results
        found = results.standings.get(row.id) if results.is_ranked else results.comparisons.get(row.id)
        return found.verdict if found else ""

    def _means(self, row: ScoredRow, was_written: bool) -> Iterator[Point]:
        """A mean's step is its number of seeds. MLflow cannot remove a metric, so one that no longer holds gets NaN."""
        seeds = _finished_seeds(row)
        yield from (Point("seeds", seeds, seeds), Point("failed", row.count("failed"), seeds))
        for metric in self._metrics:
            if estimate := row.estimate(metric):
                yield Point(metric, estimate.mean, seeds)
                if metric in self._in_detail and estimate.std is not None and estimate.margin is not None:
                    yield Point(f"{metric}_std", estimate.std, seeds)
                    yield Point(f"{metric}_ci95", estimate.margin, seeds)
            elif was_written and any(metric in cell.metrics for cell in row.cell_results):
                yield Point(metric, nan, seeds)

    def _by_seed(self, row: ScoredRow, without: set[str]) -> Iterator[Point]:
        for cell in row.cell_results:
            for name in () if str(cell.seed) in without else self._in_detail & cell.metrics.keys():
                yield Point(f"seed/{name}", cell.metrics[name], cell.seed)

    def _numeric_params(self, row: ScoredRow) -> Iterator[Point]:
        """MLflow sorts parameters as text."""
        for name, value in row.params.items():
            if name in self._varied and type(value) in (int, float):
                yield Point(f"param.{name}", value, 0)

    def _curves(self, row: ScoredRow) -> Iterator[Point]:
        for name, (curve,) in self._results.curves(row, seeds=1).items():
            if metric_in(name) in (None, self._results.manifest.metric):
                suffix, steps = _steps(curve)
                thinned = list(zip(curve.y, steps))[:: ceil(len(steps) / _CURVE_POINTS)]
                yield from (Point(f"curve/{name}{suffix}", y, step) for y, step in thinned if isfinite(y))


@cache
def as_key(name: str) -> str:
    return re.sub(r"[^\w./ -]|\.\.+|//+", "_", name).strip("/")[:240]


def _finished_seeds(row: ScoredRow) -> int:
    return len(row.cells) - row.count("pending")


def _steps(curve: Curve) -> tuple[str, list[int]]:
    """MLflow's steps are whole numbers, so a level of 0.25 is step 25 of a curve whose name ends in `_percent`."""
    whole = (f for f in _SUFFIXES if all(isclose(f * x, round(f * x), abs_tol=1e-9) for x in curve.x))
    factor = next(whole, max(_SUFFIXES))
    return _SUFFIXES[factor], [round(factor * x) for x in curve.x]
