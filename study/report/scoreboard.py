"""A study's manifest, joined with what the store holds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from math import inf
from pathlib import Path
from typing import Any

from dglmodels.metrics import CONSTANT_ANSWERS, METRICS, usual_metrics
from dglmodels.spec.output import Curve, uses_test_labels
from study.design.pairs import MOST_PAIRS, all_pairs, design_axes, named_pairs, pair_coordinates
from study.report import wording
from study.report.differences import differing_settings, settings_text
from study.report.statistics import Comparison, Estimate, holm
from study.spec.yaml_file import inline
from study.store.manifest import Manifest, Row
from study.store.records import Record, cell_metrics
from study.store.store import Store

_FEW_ROWS = 12


@dataclass(frozen=True, slots=True)
class CellResult:
    seed: int
    status: str
    """`ok`, `failed`, `pruned`, or `pending` while it has no result."""
    metrics: Mapping[str, float]
    error: str | None = None
    traceback: str | None = None


class ScoredRow(Row):
    """A manifest's row, with what the store holds for each of its cells."""

    cell_results: list[CellResult]

    def count(self, status: str) -> int:
        return sum(cell.status == status for cell in self.cell_results)

    @property
    def is_complete(self) -> bool:
        return self.count("ok") == len(self.cell_results)

    def values(self, metric: str) -> dict[int, float]:
        """By seed. With a failed seed there are none: a mean over the survivors would flatter the configuration."""
        if self.count("failed"):
            return {}
        return {cell.seed: cell.metrics[metric] for cell in self.cell_results if metric in cell.metrics}

    def estimate(self, metric: str) -> Estimate | None:
        if metric not in self.known_estimates:
            values = self.values(metric)
            self.known_estimates[metric] = Estimate.of(list(values.values())) if values else None
        return self.known_estimates[metric]

    @cached_property
    def known_estimates(self) -> dict[str, Estimate | None]:
        return {}

    def mean(self, metric: str) -> float | None:
        """Of a metric, or the value of a numeric parameter."""
        if estimate := self.estimate(metric):
            return estimate.mean
        return self.params.get(metric) if self.is_complete else None


class Scoreboard:
    """The rows of a study with their scores: which is best, and how each compares with its reference."""

    def __init__(self, manifest: Manifest, store: Store, folder: Path) -> None:
        self.manifest, self.store, self.folder = manifest, store, folder
        self.selection_metric = f"val_{manifest.metric}"
        self.sign = METRICS[manifest.metric].sign
        records: dict[str, Record | None] = {}
        self.rows = [self._scored(row, records) for row in manifest.rows]
        self.by_id = {row.id: row for row in self.rows}
        self.metrics = list({name: None for row in self.rows for cell in row.cell_results for name in cell.metrics})
        has_test = f"test_{manifest.metric}" in self.metrics
        self.score_metric = f"test_{manifest.metric}" if has_test else self.selection_metric

    @property
    def leading_metrics(self) -> list[str]:
        return list(dict.fromkeys([self.selection_metric, self.score_metric]))

    @property
    def margin(self) -> float | None:
        """The difference that does not matter, if the study states one."""
        stated = self.manifest.report.get("margin")
        return None if stated is None else float(stated / wording.scale(self.score_metric))

    @cached_property
    def comparisons(self) -> dict[str, Comparison]:
        """With each row's reference, by the row's id."""
        pairs = ((row.id, row.reference or "") for row in self.rows)
        return {pair[0]: self._family[pair] for pair in pairs if pair in self._family}

    @cached_property
    def pairs(self) -> dict[tuple[str, str], Comparison | None]:
        """Those of `report.compare`, by their rows' ids. None where one of the two has no scores."""
        found = {}
        for first, second in self._named_pairs:
            turned = self._family.get((second, first))
            found[first, second] = turned.turned() if turned else self._family.get((first, second))
        return found

    @cached_property
    def design_axes(self) -> list[str]:
        swept = list(dict.fromkeys(name for row in self.rows for name in row.swept))
        return design_axes(self.manifest.grid, self.manifest.columns, swept)

    @cached_property
    def is_plain_grid(self) -> bool:
        return not self.manifest.search and self.design_axes == self.manifest.grid

    @cached_property
    def is_ranked(self) -> bool:
        """Whether it is a grid so large that its rows are compared with the best, and not with the first."""
        return self.is_plain_grid and any(len(rows) > _FEW_ROWS for rows in self.by_dataset("design").values())

    @cached_property
    def _named_pairs(self) -> list[tuple[str, str]]:
        compare = self.manifest.report.get("compare") or []
        rows = {row.id: pair_coordinates(row.coordinates, row.points) for row in self.with_role("design", "winner")}
        if compare == "all":
            return list(islice(all_pairs(rows, self.design_axes), MOST_PAIRS))
        return [pair for first, second in compare for pair in named_pairs(first, second, rows, self.design_axes)]

    @cached_property
    def _family(self) -> dict[tuple[str, str], Comparison]:
        """The whole study is one family for Holm's correction, in which a pair counts once."""
        with_references = [(row.id, row.reference) for row in self.rows if row.reference in self.by_id]
        found: dict[tuple[str, str], Comparison] = {}
        for first, second in [*with_references, *self._named_pairs]:
            assert second
            ours, theirs = (self.by_id[name].values(self.score_metric) for name in (first, second))
            if (second, first) not in found and (comparison := Comparison.paired(ours, theirs, self.sign)):
                found[first, second] = comparison
        return holm(found)

    @cached_property
    def best(self) -> dict[str, ScoredRow]:
        """For each data set."""
        datasets = self.by_dataset("design", "winner")
        return {dataset: row for dataset, rows in datasets.items() if (row := self.best_of(rows))}

    def best_of(self, rows: Iterable[ScoredRow]) -> ScoredRow | None:
        """On validation nodes. Winners are ranked by their trials, so that the fresh seeds choose nothing."""
        ranked = [(row, self.by_id.get(f"{row.slot}/trial/{row.trial}", row)) for row in rows]
        scored = [
            (row, m) for row, by in ranked if row.is_complete and (m := by.mean(self.selection_metric)) is not None
        ]
        return max(scored, key=lambda pair: self.sign * pair[1])[0] if scored else None

    def merit(self, row: ScoredRow) -> float:
        """For sorting: higher for a better validation score, and lowest for none."""
        mean = row.mean(self.selection_metric)
        return -inf if mean is None else self.sign * mean

    @cached_property
    def constant_answer(self) -> tuple[str, str] | None:
        """The metric that holds the score of answering alike for every node, and what that answer is."""
        for prefix, answer in CONSTANT_ANSWERS.items():
            if (metric := f"{prefix}_{self.score_metric}") in self.metrics:
                return metric, answer
        return None

    def is_side_score(self, name: str) -> bool:
        """Whether it is a score in another metric than the study's usual ones. Those are left to the CSV files."""
        return wording.metric_in(name) not in (None, *usual_metrics(self.manifest.metric))

    @cached_property
    def shown_columns(self) -> list[str]:
        """The columns whose value is not the same throughout."""
        columns = self.manifest.columns
        return [name for name in columns if len({repr(row.coordinates[name]) for row in self.rows}) > 1]

    @cached_property
    def differing(self) -> dict[str, list[str]]:
        """For each data set, the settings in which its rows differ."""
        return differing_settings(self.with_role("design", "base", "winner"))

    @cached_property
    def unnamed_columns(self) -> list[str]:
        """Those of them that the study does not vary: defaults that follow the method, the model or an axis."""
        names = dict.fromkeys(name for names in self.differing.values() for name in names)
        return [name for name in names if name not in self.manifest.columns]

    @cached_property
    def has_language_models(self) -> bool:
        return any(row.language_models for row in self.rows)

    def language_models_of(self, row: ScoredRow) -> str:
        """With the encoder of any text embeddings that it was trained on."""
        names = [row.params.get(name) for name in (*row.language_models, "text.encoder")]
        return ", ".join(dict.fromkeys(Path(name).name for name in names if name))

    def settings_of(self, row: ScoredRow, without: Collection[str] = ()) -> str:
        """Its values of the settings that differ, such as `backbone.lr=0.01, backbone.dropout=0.5`."""
        names = self.differing.get(row.coordinates["dataset"], ())
        return settings_text(row.params, [name for name in names if name not in without])

    def with_role(self, *roles: str) -> list[ScoredRow]:
        return [row for row in self.rows if row.role in roles]

    def by_dataset(self, *roles: str) -> dict[str, list[ScoredRow]]:
        groups = defaultdict(list)
        for row in self.with_role(*roles):
            groups[row.coordinates["dataset"]].append(row)
        return groups

    def count(self, status: str) -> int:
        return sum(row.count(status) for row in self.rows)

    def name_of(self, row: ScoredRow, without: Iterable[str] = ()) -> str:
        """What sets a configuration apart, such as `cora, kl_weight=0.01, depth=2`."""
        is_base = bool(row.swept) and row.reference is None
        telling = {*self.manifest.grid, "variant", *row.suggested, *(() if is_base else row.swept)} - set(without)
        role = {"trial": f"trial {row.trial}", "design": "base" if is_base else ""}.get(row.role, row.role)
        return ": ".join(filter(None, [role, self.describe(row, telling)])) or row.method

    def describe(self, row: ScoredRow, columns: Collection[str]) -> str:
        """Those of the columns that act here and differ somewhere."""
        shown = [name for name in self.shown_columns if name in columns and row.coordinates[name] is not None]
        return ", ".join(self._pair(name, row.coordinates[name]) for name in shown)

    def shared_settings(self, rows: Sequence[ScoredRow]) -> str:
        """What these rows have in common, of all that the study varies."""
        same = [name for name in self.shown_columns if len({repr(row.coordinates[name]) for row in rows}) == 1]
        return self.describe(rows[0], [name for name in same if "variant" not in same or name in self.design_axes])

    def curves(self, row: ScoredRow, seeds: int | None = None) -> dict[str, list[Curve]]:
        """By `stage/name`, one for each of the first seeds that has it."""
        found = defaultdict(list)
        for keys in list(row.cells.values())[:seeds]:
            for stage, key in keys.items():
                record = self.store.get(key)
                for name, curve in record.curves.items() if record else ():
                    if curve.x and not (row.role == "trial" and uses_test_labels(name)):
                        found[f"{stage}/{name}"].append(curve)
        return found

    def _pair(self, name: str, value: Any) -> str:
        if name in ("dataset", "method", "variant"):
            return inline(value)
        last = name.rpartition(".")[2]
        clashes = sum(other.rpartition(".")[2] == last for other in self.shown_columns) > 1
        return f"{name if clashes else last}={inline(value)}"

    def _scored(self, row: Row, records: dict[str, Record | None]) -> ScoredRow:
        cell_results = [self._cell(row, seed, records) for seed in row.cells]
        return ScoredRow.model_construct(**vars(row), cell_results=cell_results)

    def _cell(self, row: Row, seed: int, records: dict[str, Record | None]) -> CellResult:
        found = []
        for stage, key in row.cells[seed].items():
            if key not in records:
                stored = self.store.get(key)
                records[key] = stored and stored.brief()
            record = records[key]
            if error := record.error if record else self.manifest.faults.get(key):
                return CellResult(seed, "failed", {}, f"{stage}: {error}", record.traceback if record else None)
            found.append(record)
        if None in found:
            return CellResult(seed, "pending", {})
        metrics = cell_metrics([record for record in found if record])
        if row.role == "trial":
            metrics = {name: value for name, value in metrics.items() if not uses_test_labels(name)}
        return CellResult(seed, "pruned" if row.pruned else "ok", metrics)
