"""Several studies in one table: each one's best configuration on each data set, beside the first study's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dglmodels.metrics import METRICS
from study.errors import StudyError
from study.report import wording
from study.report.results import Results
from study.report.scoreboard import ScoredRow
from study.report.statistics import Comparison, Estimate, holm
from study.report.table import COMPARISON_HEADER, Table, comparison_texts, score_text

_SPLIT_PARAMS = ("data.split", "data.train_share", "data.val_share", "data.test_seed")


@dataclass(frozen=True)
class Entry:
    study: str
    results: Results
    row: ScoredRow
    comparison: Comparison | None = None
    basis: str = "reference"
    """How it was compared, or why it was not."""

    @property
    def dataset(self) -> str:
        return str(self.row.coordinates["dataset"])

    @property
    def content(self) -> str | None:
        return self.results.manifest.sources.get(f"the data {self.dataset}")


class SideBySide:
    def __init__(self, results: Path, names: Sequence[str], metric: str | None = None) -> None:
        """A name may be the path of a study's folder, wherever that lies."""
        if len(names) < 2:
            raise StudyError("name at least two studies to compare")
        studies = [(name, _load(results, name)) for name in names]
        self._metric = metric or studies[0][1].manifest.metric
        if self._metric not in METRICS:
            raise StudyError(f"--metric {self._metric}: must be one of {', '.join(METRICS)}")
        self._score = f"test_{self._metric}"
        for name, found in studies:
            if not found.best:
                raise StudyError(f"{name} has no finished configuration")
            if self._score not in found.metrics:
                raise StudyError(f"{name} has no {self._score}. Choose a metric that all have, with --metric")
        entries = [self._beside(group[0], entry) for group in _by_dataset(studies) for entry in group]
        corrected = holm({index: entry.comparison for index, entry in enumerate(entries) if entry.comparison})
        self.entries = [replace(entry, comparison=corrected.get(index)) for index, entry in enumerate(entries)]

    def table(self) -> Table:
        metrics, body = [f"val_{self._metric}", self._score], []
        for entry in self.entries:
            row, results = entry.row, entry.results
            line = [entry.dataset, entry.study, results.name_of(row, without=["dataset"]), entry.basis]
            line += [str(len(row.cells)), *(_with_interval(entry, metric) for metric in metrics)]
            verdict = comparison_texts(self._score, entry.comparison, None) if entry.comparison else ["", "", ""]
            body.append([*line, *verdict])
        header = ["Data set", "Study", "Configuration", "Compared", "Seeds", *map(wording.title, metrics)]
        caption = "Each study's best configuration on validation nodes, ± half the 95% interval over seeds. "
        caption += f"Differences are in {wording.words(self._score)}, from each data set's first row."
        for name, chosen_by in {entry.study: entry.results.manifest.metric for entry in self.entries}.items():
            if chosen_by != self._metric:
                caption += f" {name} chose by {wording.words(chosen_by)}."
        return Table("comparison", caption, [*header, *COMPARISON_HEADER], body, labels=4)

    def records(self) -> list[dict[str, object]]:
        """The table's rows, with numbers as numbers."""
        return [
            {
                "dataset": entry.dataset,
                "study": entry.study,
                "configuration": entry.results.name_of(entry.row, without=["dataset"]),
                "compared": entry.basis,
                "seeds": len(entry.row.cells),
                **{f"{name}_mean": entry.row.mean(name) for name in (f"val_{self._metric}", self._score)},
                **(entry.comparison.as_columns() if entry.comparison else {}),
            }
            for entry in self.entries
        ]

    def _beside(self, first: Entry, entry: Entry) -> Entry:
        """Other data or other test nodes add a spread that seeds do not show, so those get no test."""
        if entry is first:
            return entry
        ours, theirs = entry.row.values(self._score), first.row.values(self._score)
        sign, shared = METRICS[self._metric].sign, len(ours.keys() & theirs.keys())
        if entry.content != first.content:
            return replace(entry, basis="no: the data differs")
        if any(entry.row.params.get(name) != first.row.params.get(name) for name in _SPLIT_PARAMS):
            return replace(entry, basis="no: the splits differ")
        if shared > 1 or shared == min(len(ours), len(theirs)):
            basis = f"paired on {wording.counted(shared, 'seed')}"
            return replace(entry, basis=basis, comparison=Comparison.paired(ours, theirs, sign))
        comparison = Comparison.unpaired(Estimate.of([*ours.values()]), Estimate.of([*theirs.values()]), sign)
        return replace(entry, basis="unpaired: the seeds differ", comparison=comparison)


def _load(results: Path, name: str) -> Results:
    folder = Path(name).expanduser().absolute()
    if len(Path(name).parts) > 1 and (folder / "revisions").is_dir():
        return Results.load(folder.parent, folder.name)
    return Results.load(results, name)


def _by_dataset(studies: Sequence[tuple[str, Results]]) -> list[list[Entry]]:
    """One data set has one content or one name."""
    groups, name_of_content = defaultdict(list), dict[str | None, str]()
    for name, results in studies:
        for row in results.best.values():
            entry = Entry(name, results, row)
            groups[name_of_content.setdefault(entry.content, entry.dataset)].append(entry)
    return list(groups.values())


def _with_interval(entry: Entry, metric: str) -> str:
    estimate = entry.row.estimate(metric)
    return wording.with_spread(metric, estimate) if estimate else score_text(entry.results, entry.row, metric)
