"""A study's tables, before any format."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, pstdev
from typing import Any

from dglmodels.metrics import CONSTANT_ANSWERS
from study.report import wording
from study.report.results import Results
from study.report.scoreboard import ScoredRow
from study.report.search import objective_values, pareto_front, trials_by_search
from study.spec.schema import signs
from study.spec.yaml_file import inline

BOLD_NOTE = " Bold: the best on validation nodes."
SETTINGS = "settings"
_TRIALS_SHOWN = 10
_SPREADS = {"interval": " ± half the 95% interval", "std": " ± the standard deviation", "none": ""}


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    header: Sequence[str]
    body: Sequence[Sequence[str]]
    numeric: Sequence[bool]
    bold: set[tuple[int, int]] = field(default_factory=set)
    """Rows and columns."""


def study_tables(results: Results) -> list[Table]:
    """The main one first, and then the settings that it leaves out."""
    report = results.manifest.report
    metrics = report["metrics"] or [results.score_metric]
    shaped = [_shaped(results, metric) for metric in metrics] if report["rows"] or report["columns"] else []
    search = [_trials(results)] if results.manifest.search else []
    first, *rest = *shaped, _results(results)
    return [table for table in (first, _settings(results), *rest, *search, _other_metrics(results)) if table.body]


def _shown(value: Any) -> str:
    return "–" if value is None else inline(value)


def _label(row: ScoredRow, column: str) -> str:
    return ", ".join(map(_shown, [row.coordinates[column], *row.aliases.get(column, ())]))


def _value(results: Results, row: ScoredRow, metric: str) -> str:
    if failed := row.count("failed"):
        return f"{failed} of {len(row.cell_results)} failed"
    estimate = row.estimate(metric)
    if estimate is None:
        return "–"
    partial = f" ({estimate.count} of {len(row.cell_results)})" if row.count("pending") else ""
    return wording.with_spread(metric, estimate, results.manifest.report["spread"]) + partial


def _caption(results: Results, rows: Sequence[ScoredRow]) -> str:
    counts = sorted({len(row.cell_results) for row in rows} or {0})
    seeds = counts[0] if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
    if seeds == 1:
        return "One seed, so no interval."
    fresh = "fresh " if any(row.role == "winner" for row in rows) else ""
    caption = f"Mean over {seeds} {fresh}seeds{_SPREADS[results.manifest.report['spread']]}."
    if any(row.params.get("data.test_seed") is not None for row in rows):
        caption += " The test nodes were set aside once, so the spread says nothing about other test nodes."
    return caption


def _results(results: Results) -> Table:
    manifest, rows = results.manifest, results.with_role("design", "base", "winner")
    in_variant = "variant" in manifest.columns and not manifest.search
    columns = [name for name in results.shown_columns if not in_variant or name in (*manifest.grid, "variant")]
    columns = columns or ["dataset"]
    metrics = list(dict.fromkeys([results.selection_metric, results.score_metric, *(manifest.report["metrics"] or ())]))
    header = [*columns, "Role"] if manifest.search else list(columns)
    first_metric = len(header)
    header += map(wording.title, metrics)
    if results.constant_answer:
        constant_metric, answer = results.constant_answer
        metrics.append(constant_metric)
        header.append(answer.removeprefix("the ").capitalize())
    best = {row.id for row in results.best.values()} if len(rows) > len(results.best) else set()
    references = {row.reference for row in rows}
    body = []
    for row in rows:
        line = [_label(row, name) for name in columns]
        if manifest.search:
            line.append(row.role)
        line += [_value(results, row, metric) for metric in metrics]
        if results.comparisons:
            line += _comparison(results, row, is_reference=row.id in references)
        body.append(line)
    caption = _caption(results, rows)
    if results.constant_answer:
        caption += f" {header[-1]}: the {wording.words(results.score_metric)} of giving that answer for every node."
    if best:
        caption += BOLD_NOTE
    if results.comparisons:
        header += ["Difference", "p (Holm)", "Verdict"]
        has_intervals = any(comparison.p_holm is not None for comparison in results.comparisons.values())
        ending = ", ± half the 95% interval." if has_intervals else "."
        caption += f" Differences in {wording.words(results.score_metric)} are paired by seed{ending}"
    numeric = [index >= first_metric and name != "Verdict" for index, name in enumerate(header)]
    bold = {
        (i, first_metric + j)
        for i, row in enumerate(rows)
        if row.id in best
        for j in range(len({results.selection_metric, results.score_metric}))
    }
    return Table("results", caption, header, body, numeric, bold)


def _comparison(results: Results, row: ScoredRow, is_reference: bool) -> list[str]:
    if comparison := results.comparisons.get(row.id):
        difference = wording.with_spread(results.score_metric, comparison.difference, signed=True)
        return [difference, wording.p_value(comparison.p_holm), comparison.verdict]
    return ["", "", "reference" if is_reference else ""]


def _settings(results: Results) -> Table:
    """A row's name tells its grid point or its swept value. Whatever else differs is listed here."""
    manifest, rows = results.manifest, results.with_role("design", "base", "winner")
    named = {*manifest.grid, *(name for row in rows for name in (*row.swept, *row.suggested))}
    body = [[results.name_of(row), text] for row in rows if (text := results.settings_of(row, without=named))]
    return Table(
        SETTINGS, "The rows also differ in these settings.", ["Configuration", "Settings"], body, [False, False]
    )


def _other_metrics(results: Results) -> Table:
    rows = results.with_role("design", "base", "winner")
    own = [name for name in results.metrics if not name.startswith(("val_", "test_", *CONSTANT_ANSWERS))]
    own = [name for name in own if "best_epoch" not in name and not results.is_side_score(name)]
    metrics = [name for name in own if any(row.values(name) for row in rows)]
    means = [[row.estimate(name) for name in metrics] for row in rows]
    body = [
        [results.name_of(row), *(wording.number(name, e.mean) if e else "–" for name, e in zip(metrics, line))]
        for row, line in zip(rows, means)
    ]
    header, numeric = ["Configuration", *map(wording.title, metrics)], [False, *[True] * len(metrics)]
    return Table("other_metrics", "The other metrics, as means over seeds.", header, body, numeric)


def _shaped(results: Results, metric: str) -> Table:
    """A paper's layout. Whatever else varies joins the rows, so that nothing is averaged in silence."""
    manifest, report = results.manifest, results.manifest.report
    rows, across = results.with_role("design", "winner"), report["columns"] or []
    varied = [
        name
        for name in [*manifest.grid, "variant", *(n for r in rows for n in r.swept)]
        if name in results.shown_columns
    ]
    down = list(dict.fromkeys([*(report["rows"] or []), *(name for name in varied if name not in across)]))
    places: dict[tuple[str, ...], dict[tuple[str, ...], ScoredRow]] = {}
    for row in rows:
        for point in row.points:
            values = {"method": row.method, **row.params, **row.coordinates, **point}
            side, top = (tuple(_shown(values.get(name)) for name in names) for names in (down, across))
            places.setdefault(side, {})[top] = row
    tops = list({top: None for line in places.values() for top in line})

    def heading(top: tuple[str, ...]) -> str:
        return " / ".join(
            f"{n.rpartition('.')[2]}={v}" if v[:1].isdigit() and "." in n else v for n, v in zip(across, top)
        )

    header = [*down, *(heading(top) or wording.title(metric) for top in tops)]
    groups: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
    for top in tops if report["across"] else ():
        groups.setdefault(tuple(v for name, v in zip(across, top) if name != report["across"]), []).append(top)
    header += [" / ".join([*group, word]) for group in groups for word in ("Mean", "Spread")]
    body = []
    for side, line in places.items():
        cells = [*side, *(_value(results, line[top], metric) if top in line else "–" for top in tops)]
        for members in groups.values():
            means = [mean for top in members if top in line and (mean := line[top].mean(metric)) is not None]
            whole = len(means) == len(members)
            cells += [wording.number(metric, summary(means)) if whole else "–" for summary in (fmean, pstdev)]
        body.append(cells)
    subject = f"{wording.title(metric)} by {' and '.join(across)}" if across else wording.title(metric)
    caption = f"{subject}. {_caption(results, rows)}"
    if groups:
        caption += f" Spread: the standard deviation across {report['across']}."
    return Table(metric, caption, header, body, [index >= len(down) for index in range(len(header))])


def _trials(results: Results) -> Table:
    assert results.manifest.search
    objectives, front = results.manifest.search.objectives, pareto_front(results)
    sign = -signs(objectives)[0]
    columns = [name for name in results.shown_columns if name not in objectives]
    body = []
    for trials in trials_by_search(results).values():
        ranked = sorted((sign * v[0], row.trial, row) for row in trials if (v := objective_values(results, row)))
        for *_, row in [item for item in ranked if item[2].id in front] if front else ranked[:_TRIALS_SHOWN]:
            scores = [
                _shown(row.params[name]) if name in row.params else _value(results, row, name) for name in objectives
            ]
            body.append([str(row.trial), *(_shown(row.coordinates[name]) for name in columns), *scores])
    caption = "The Pareto front." if front else f"The best {_TRIALS_SHOWN} trials of each search."
    header = ["Trial", *columns, *map(wording.title, objectives)]
    numeric = [index == 0 or index > len(columns) for index in range(len(header))]
    return Table("trials", f"{caption} Trials have no test scores.", header, body, numeric)
