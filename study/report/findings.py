"""What a study found, and what its reader should beware of, in sentences."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from math import log
from typing import Any

from dglmodels.errors import did_you_mean
from study.report import wording
from study.report.failures import failures
from study.report.grid_report import grid_findings
from study.report.results import Results
from study.report.scoreboard import ScoredRow
from study.report.search import search_name, trials_by_search
from study.report.statistics import Comparison
from study.report.wording import counted, with_spread, words
from study.spec.yaml_file import inline

_NAMED = 4
_DATASETS_IN_DETAIL = 3
_DOMINANT_SHARE = 0.7


def findings(results: Results) -> list[str]:
    found = list(_winners(results) if results.manifest.search else _best(results))
    return [*found, *_pairs(results)] or ["No configuration has a complete result yet."]


def warnings(results: Results) -> list[str]:
    found = []
    total = sum(len(row.cell_results) for row in results.rows)
    if failed := results.count("failed"):
        groups = failures(results)
        shared = "; ".join(group.subject for group in groups) if len(groups) <= _NAMED else ""
        found.append(
            f"{failed} of {counted(total, 'cell')} failed{f': {shared}' if ' with ' in shared else ''}. "
            "A configuration with a failed cell has no mean and cannot be the best."
        )
    if pending := results.count("pending"):
        found.append(f"{pending} of {counted(total, 'cell')} have no result yet; means are over the seeds that have.")
    if results.manifest.is_slice:
        found.append("This is only a slice of the study. Merge the other slices, or run it without --only.")
    for name in results.manifest.report["metrics"] or ():
        if results.metrics and name not in results.metrics:
            found.append(f"report.metrics names {name}, which no cell has.{did_you_mean(name, results.metrics)}")
    if any(len(row.cell_results) == 1 for row in results.with_role("design", "winner")):
        found.append("One seed gives no interval and no verdict.")
    if results.count("ok") and results.selection_metric not in results.metrics:
        found.append(f"The method reports no {results.selection_metric}, so nothing can be ranked.")
    return [*found, *_no_better_than_a_constant(results), *dict.fromkeys(_edges(results))]


def _score(results: Results, row: ScoredRow) -> str:
    estimate = row.estimate(results.score_metric)
    return with_spread(results.score_metric, estimate, results.manifest.report["spread"]) if estimate else "nothing"


def _beside(results: Results, row: ScoredRow) -> str:
    if results.constant_answer is None or (score := row.mean(results.constant_answer[0])) is None:
        return ""
    return f"; {results.constant_answer[1]} scores {wording.number(results.score_metric, score)}"


def _no_better_than_a_constant(results: Results) -> Iterator[str]:
    """Where the best configuration makes up under a twentieth of what always giving one answer gets wrong."""
    if results.constant_answer is None:
        return
    metric, answer = results.constant_answer
    perfect = 1 if results.sign > 0 else 0
    for dataset, row in results.best.items():
        score, constant = row.mean(results.score_metric), row.mean(metric)
        if score is None or constant is None or abs(perfect - score) < 0.95 * abs(perfect - constant):
            continue
        warning = f"On {dataset} even the best configuration is hardly better than answering {answer} for every node."
        if results.manifest.metric == "accuracy" and constant > _DOMINANT_SHARE:
            warning += " For a rare class, set `metric` to macro_f1, balanced_accuracy, roc_auc or average_precision."
        yield warning


def _best(results: Results) -> Iterator[str]:
    metric = results.score_metric
    for dataset, row in results.best.items():
        alone = len(results.by_dataset("design")[dataset]) == 1
        name = results.name_of(row, without=["dataset"])
        subject = f"{name} reaches" if alone else f"the best on validation nodes is {name}, with"
        seeds = counted(len(row.cell_results), "seed")
        score = f"a {words(metric)} of {_score(results, row)}"
        yield f"On {dataset}, {subject} {score} over {seeds}{_beside(results, row)}."
        if len(results.best) <= _DATASETS_IN_DETAIL:
            yield from grid_findings(results, dataset)
    yield from _against_references(results)


def _against_references(results: Results) -> Iterator[str]:
    if not results.comparisons or results.is_ranked:
        return
    metric = results.score_metric
    verdicts = Counter(comparison.verdict for comparison in results.comparisons.values())
    references = {results.name_of(results.by_id[str(results.by_id[name].reference)]) for name in results.comparisons}
    against = references.pop() if len(references) == 1 else "each one's reference"
    yield f"Compared with {against}: {', '.join(f'{count} {verdict}' for verdict, count in verdicts.most_common())}."
    by_size = sorted(results.comparisons.items(), key=lambda item: -abs(item[1].difference.mean))
    resolved = [(name, comparison) for name, comparison in by_size if comparison.is_resolved]
    for name, comparison in resolved[:_NAMED]:
        size = wording.difference(metric, abs(comparison.difference.mean))
        yield f"{results.name_of(results.by_id[name])} is {comparison.verdict}, by {size}."
    name, largest = by_size[0]
    if not resolved and largest.bound is not None:
        yield f"The largest difference is that of {results.name_of(results.by_id[name])}: {_outcome(results, largest)}."


def _pairs(results: Results) -> Iterator[str]:
    found = {pair: comparison for pair, comparison in results.pairs.items() if comparison}
    if len(found) > _NAMED:
        resolved = sum(comparison.is_resolved for comparison in found.values())
        yield f"Of the {len(found):,} pairs in report.compare, {resolved:,} are resolved."
        return
    for pair, comparison in found.items():
        first, second = (results.name_of(results.by_id[name]) for name in pair)
        yield f"{first} against {second}: {_outcome(results, comparison)}."


def _outcome(results: Results, comparison: Comparison) -> str:
    metric = results.score_metric
    difference = with_spread(metric, comparison.difference, signed=True)
    unit = " points" if wording.in_percent(metric) else ""
    return f"{difference}{unit}, {wording.verdict(metric, comparison, results.margin)}"


def _winners(results: Results) -> Iterator[str]:
    assert results.manifest.search
    metric = results.score_metric
    for row in results.with_role("winner"):
        if not row.is_complete:
            continue
        settings = ", ".join(
            f"{name}={inline(v)}" for name in row.suggested if (v := row.coordinates[name]) is not None
        )
        lead = f"{name}: the" if (name := search_name(results, row)) else "The"
        base = results.by_id[f"{row.slot}/base"]
        is_base = row.fingerprint == base.fingerprint
        sentence = f"{lead} winner is trial {row.trial} ({'the base' if is_base else settings}). "
        sentence += f"On {counted(len(row.cell_results), 'fresh seed')} its {words(metric)} is {_score(results, row)}"
        if (comparison := results.comparisons.get(row.id)) and not (is_base and row.reference == base.id):
            other = results.by_id[str(row.reference)]
            rival = "the base" if other.role == "base" else f"the winner of {other.coordinates['variant']}"
            sentence += f", against {_score(results, other)} for {rival}"
            sentence += f": {wording.verdict(metric, comparison, results.margin)}"
        sentence += _beside(results, row)
        if ending := results.manifest.search.endings.get(row.slot):
            sentence += f". The search stopped when {ending}"
        yield f"{sentence}."
    for trials in trials_by_search(results).values():
        finalists = [row for row in trials if row.is_complete]
        if finalists and all(row.breaks_a_constraint for row in finalists):
            name = search_name(results, trials[0])
            yield f"{name}: no trial meets the constraints." if name else "No trial meets the constraints."


def _edges(results: Results) -> Iterator[str]:
    """Where the best value is the first or last one tried, and the parameter could go further."""
    manifest = results.manifest

    def warn(row: ScoredRow, name: str, edge: float) -> Iterator[str]:
        if edge not in manifest.limits.get(name, ()) and (name, edge) not in row.dead_ends:
            dataset, value = row.coordinates["dataset"], inline(row.coordinates[name])
            yield f"On {dataset} the best {name}, {value}, lies at the edge of its range; try further out."

    if manifest.search:
        for row in results.with_role("winner"):
            for name, value in row.suggested.items():
                if (
                    row.coordinates[name] is not None
                    and (edge := _edge_near(manifest.search.space[name], value)) is not None
                ):
                    yield from warn(row, name, edge)
        return
    for rows in results.by_dataset("design").values():
        for name in manifest.columns:
            along = [r for r in rows if (name in manifest.grid or name in r.swept) and r.is_complete]
            scored = {r.id: (results.merit(r), r.coordinates[name]) for r in along}
            tried = [value for _, value in scored.values() if value is not None]
            if is_numeric(tried) and len(set(tried)) > 2:
                top = max(score for score, _ in scored.values())
                best = {value for score, value in scored.values() if score == top}
                if best in ({min(tried)}, {max(tried)}):
                    yield from warn(
                        max((r for r in along if r.coordinates[name] in best), key=results.merit), name, min(best)
                    )


def _edge_near(given: Any, value: Any) -> float | None:
    """The end of a search's range, or of its numeric choices, that the value lies at."""
    if not isinstance(given, dict):
        return value if is_numeric(given) and len(given) > 2 and value in (min(given), max(given)) else None
    if not given["low"] <= value <= given["high"]:  # as a base may
        return None
    low, high, at = (log(v) if given["log"] else v for v in (given["low"], given["high"], value))
    if min(at - low, high - at) > 0.05 * (high - low):
        return None
    return float(given["low" if at - low < high - at else "high"])


def is_numeric(values: list[object]) -> bool:
    return all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)
