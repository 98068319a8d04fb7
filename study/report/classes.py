"""Scores by class and confusion matrices on test nodes, for the best configuration and its reference."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from study.report.results import Results
from study.report.scoreboard import ScoredRow
from study.report.table import Table
from study.report.wording import counted

_MOST_IN_A_MATRIX = 50
_SECTION = "Classes"
Counts = Mapping[str, list[list[int]]]


def class_tables(results: Results) -> Iterator[Table]:
    for number, (dataset, best) in enumerate(results.best.items(), 1):
        names = results.manifest.class_names.get(dataset, [])
        for role, row in _best_and_reference(results, best).items():
            by_seed = _test_counts(results, row)
            if not (names and by_seed):
                continue
            stem = role if len(results.best) == 1 else f"{role}_{number}"
            subject = f"the {role} on {dataset} ({results.name_of(row, without=['dataset'])})"
            subject += f", over the test nodes of {counted(len(by_seed), 'seed')} together"
            confusion = _confusion(by_seed, len(names))
            by_class = _by_class(confusion, len(names)) if confusion else np.sum([c["by_class"] for c in by_seed], 0)
            yield _scores(f"classes_{stem}", f"Each class for {subject}.", names, by_class)
            if confusion:
                table_of = _matrix if len(names) <= _MOST_IN_A_MATRIX else _mistakes
                yield table_of(f"confusion_{stem}", subject, names, confusion)


def _best_and_reference(results: Results, best: ScoredRow) -> dict[str, ScoredRow]:
    reference = results.by_id.get(best.reference or "")
    return {"best": best, "reference": reference} if reference and reference.is_complete else {"best": best}


def _test_counts(results: Results, row: ScoredRow) -> list[Counts]:
    """Of the stage that gives the cell its scores. Empty unless every seed has them."""
    found = []
    for keys in row.cells.values():
        scoring = results.scoring_record(list(keys.values()))
        if not (scoring and scoring.test_counts):
            return []
        found.append(scoring.test_counts)
    return found


def _confusion(by_seed: Sequence[Counts], classes: int) -> Counter[tuple[int, int]]:
    confusion: Counter[tuple[int, int]] = Counter()
    for counts in by_seed:
        for true, predicted, count in counts.get("confusion", ()):
            confusion[true, min(predicted, classes)] += count  # a user's model may have outputs beyond the classes
    return confusion


def _by_class(confusion: Mapping[tuple[int, int], int], classes: int) -> np.ndarray:
    counts = np.zeros((classes + 1, 3), dtype=int)
    for (true, predicted), count in confusion.items():
        counts[true, 1] += count
        counts[predicted, 2] += count
        if true == predicted:
            counts[true, 0] += count
    return counts


def _scores(name: str, caption: str, names: Sequence[str], by_class: np.ndarray) -> Table:
    def percent(part: int, whole: int) -> str:
        return f"{100 * part / whole:.1f}" if whole else "–"

    body = [
        [label, f"{true:,}", percent(hits, predicted), percent(hits, true), percent(2 * hits, true + predicted)]
        for label, (hits, true, predicted) in zip(names, by_class.tolist())
    ]
    header = ["Class", "Nodes", "Precision (%)", "Recall (%)", "F1 (%)"]
    return Table(name, caption, header, body, labels=1, section=_SECTION)


def _matrix(name: str, subject: str, names: Sequence[str], confusion: Counter[tuple[int, int]]) -> Table:
    counts = [[confusion[true, predicted] for predicted in range(len(names))] for true in range(len(names))]
    body = [[label, *(f"{count:,}" for count in line)] for label, line in zip(names, counts)]
    shades = {(i, j + 1): count / sum(line) for i, line in enumerate(counts) for j, count in enumerate(line) if count}
    caption = f"Confusion matrix of {subject}. A column is a predicted class."
    return Table(name, caption, ["True class", *names], body, labels=1, section=_SECTION, shades=shades)


def _mistakes(name: str, subject: str, names: Sequence[str], confusion: Counter[tuple[int, int]]) -> Table:
    known = [*names, "none"]
    body = [[known[i], known[j], f"{count:,}"] for (i, j), count in confusion.most_common() if i != j]
    header = ["True class", "Predicted", "Nodes"]
    return Table(name, f"The confused classes of {subject}.", header, body, labels=2, section=_SECTION)
