"""A study's results: its manifest, joined with what the store holds."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from study.interface.output import Curve, uses_test_labels
from study.report.differences import differing_settings, settings_text
from study.report.statistics import Comparison, Estimate, holm
from study.spec.yaml_file import inline
from study.store.manifest import Entry, Manifest
from study.store.records import Record, cell_metrics
from study.store.store import Store
from study.store.study_folder import StudyFolder

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, slots=True)
class CellResult:
    seed: int
    status: str
    """`ok`, `failed`, `pruned`, or `pending` while it has no result."""
    metrics: Mapping[str, float]
    error: str | None = None
    traceback: str | None = None


@dataclass(frozen=True, slots=True)
class Row:
    """One configuration."""

    entry: Entry
    cells: Sequence[CellResult]

    def count(self, status: str) -> int:
        return sum(cell.status == status for cell in self.cells)

    @property
    def is_complete(self) -> bool:
        return self.count("ok") == len(self.cells)

    def values(self, metric: str) -> dict[int, float]:
        """By seed. With a failed seed there are none: a mean over the survivors would flatter the configuration."""
        if self.count("failed"):
            return {}
        return {cell.seed: cell.metrics[metric] for cell in self.cells if metric in cell.metrics}

    def estimate(self, metric: str) -> Estimate | None:
        return Estimate.of(list(values.values())) if (values := self.values(metric)) else None

    def mean(self, metric: str) -> float | None:
        """Of a metric, or the value of a numeric parameter."""
        estimate = self.estimate(metric)
        return estimate.mean if estimate else self.entry.params.get(metric) if self.is_complete else None


class Results:
    """`cells` and `summary` are the data frames of cells.csv and summary.csv; `run` is run.json."""

    def __init__(self, manifest: Manifest, store: Store, folder: Path) -> None:
        self.manifest, self.store, self.folder = manifest, store, folder
        self.selection_metric = f"val_{manifest.metric}"
        records: dict[str, Record | None] = {}
        self.rows = [Row(e, [self._cell(e, seed, records) for seed in e.cells]) for e in manifest.entries]
        self.by_id = {row.entry.id: row for row in self.rows}
        self.metrics = list({name: None for row in self.rows for cell in row.cells for name in cell.metrics})
        has_test = f"test_{manifest.metric}" in self.metrics
        self.score_metric = f"test_{manifest.metric}" if has_test else self.selection_metric

    @staticmethod
    def load(results: Path, name: str, revision: int | None = None) -> Results:
        store, folder = Store(results), StudyFolder.existing(results, name)
        manifest = folder.manifest(revision)
        is_latest = manifest.revision == folder.revisions()[-1]
        return Results(manifest, store, folder.path if is_latest else folder.path / "revisions" / str(revision))

    @cached_property
    def cells(self) -> pd.DataFrame:
        from study.report.frames import cells_frame

        return cells_frame(self)

    @cached_property
    def summary(self) -> pd.DataFrame:
        from study.report.frames import summary_frame

        return summary_frame(self)

    @property
    def run(self) -> dict[str, Any]:
        path = self.folder / "run.json"
        return dict(json.loads(path.read_bytes())) if path.exists() else {}

    @cached_property
    def comparisons(self) -> dict[str, Comparison]:
        """With each entry's reference, by the entry's id. The whole study is one family for Holm's correction."""
        found = {}
        for row in self.rows:
            if reference := self.by_id.get(row.entry.reference or ""):
                comparison = Comparison.paired(row.values(self.score_metric), reference.values(self.score_metric))
                found.update({row.entry.id: comparison} if comparison else {})
        return holm(found)

    @cached_property
    def best(self) -> dict[str, Row]:
        """For each data set."""
        datasets = self.by_dataset("design", "winner")
        return {dataset: row for dataset, rows in datasets.items() if (row := self.best_of(rows))}

    def best_of(self, rows: Iterable[Row]) -> Row | None:
        """On validation nodes. Winners are ranked by their trials, so that the fresh seeds choose nothing."""
        ranked = [(row, self.by_id.get(f"{row.entry.slot}/trial/{row.entry.trial}", row)) for row in rows]
        scored = [
            (row, m) for row, by in ranked if row.is_complete and (m := by.mean(self.selection_metric)) is not None
        ]
        return max(scored, key=lambda pair: pair[1])[0] if scored else None

    @cached_property
    def shown_columns(self) -> list[str]:
        """The columns whose value is not the same throughout."""
        columns = self.manifest.columns
        return [name for name in columns if len({repr(row.entry.labels[name]) for row in self.rows}) > 1]

    @cached_property
    def differing(self) -> dict[str, list[str]]:
        """For each data set, the settings in which its rows differ."""
        return differing_settings(row.entry for row in self.with_role("design", "base", "winner"))

    @cached_property
    def unnamed_columns(self) -> list[str]:
        """Those of them that the study does not vary: defaults that follow the method, the model or an axis."""
        names = dict.fromkeys(name for names in self.differing.values() for name in names)
        return [name for name in names if name not in self.manifest.columns]

    def settings_of(self, row: Row, without: Collection[str] = ()) -> str:
        """Its values of the settings that differ, such as `backbone.lr=0.01, backbone.dropout=0.5`."""
        names = self.differing.get(row.entry.labels["dataset"], ())
        return settings_text(row.entry.params, [name for name in names if name not in without])

    def with_role(self, *roles: str) -> list[Row]:
        return [row for row in self.rows if row.entry.role in roles]

    def by_dataset(self, *roles: str) -> dict[str, list[Row]]:
        groups = defaultdict(list)
        for row in self.with_role(*roles):
            groups[row.entry.labels["dataset"]].append(row)
        return groups

    def count(self, status: str) -> int:
        return sum(row.count(status) for row in self.rows)

    def name_of(self, row: Row, without: Iterable[str] = ()) -> str:
        """What sets a configuration apart, such as `cora, kl_weight=0.01, depth=2`."""
        entry = row.entry
        is_base = bool(entry.swept) and entry.reference is None
        telling = {*self.manifest.grid, "variant", *entry.suggested, *(() if is_base else entry.swept)} - set(without)
        role = {"trial": f"trial {entry.trial}", "design": "base" * is_base}.get(entry.role, entry.role)
        return ": ".join(filter(None, [role, self.describe(row, telling)])) or entry.method

    def describe(self, row: Row, columns: Collection[str]) -> str:
        """Those of the columns that act here and differ somewhere."""
        shown = [name for name in self.shown_columns if name in columns and row.entry.labels[name] is not None]
        return ", ".join(self._pair(name, row.entry.labels[name]) for name in shown)

    def curves(self, row: Row, seeds: int | None = None) -> dict[str, list[Curve]]:
        """By `stage/name`, one for each of the first seeds that has it."""
        found = defaultdict(list)
        for keys in list(row.entry.cells.values())[:seeds]:
            for stage, key in keys.items():
                record = self.store.get(key)
                for name, curve in record.curves.items() if record else ():
                    if curve.x and not (row.entry.role == "trial" and uses_test_labels(name)):
                        found[f"{stage}/{name}"].append(curve)
        return found

    def _pair(self, name: str, value: Any) -> str:
        if name in ("dataset", "method", "variant"):
            return inline(value)
        last = name.rpartition(".")[2]
        clashes = sum(other.rpartition(".")[2] == last for other in self.shown_columns) > 1
        return f"{name if clashes else last}={inline(value)}"

    def _cell(self, entry: Entry, seed: int, records: dict[str, Record | None]) -> CellResult:
        found = []
        for stage, key in entry.cells[seed].items():
            if key not in records:
                stored = self.store.get(key)
                records[key] = stored and replace(stored, curves={}, place={})
            record = records[key]
            if error := (record.error if record else None) or (self.manifest.faults.get(key) if not record else None):
                return CellResult(seed, "failed", {}, f"{stage}: {error}", record.traceback if record else None)
            found.append(record)
        if None in found:
            return CellResult(seed, "pending", {})
        metrics = cell_metrics([record for record in found if record])
        if entry.role == "trial":
            metrics = {name: value for name, value in metrics.items() if not uses_test_labels(name)}
        return CellResult(seed, "pruned" if entry.pruned else "ok", metrics)
