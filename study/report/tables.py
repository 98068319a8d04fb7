"""A study's tables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean, pstdev

from dglmodels.metrics import CONSTANT_ANSWERS
from study.report import wording
from study.report.classes import class_tables
from study.report.grid_report import effect_tables
from study.report.ranking import TIED
from study.report.results import Results
from study.report.scoreboard import ScoredRow
from study.report.search import objective_values, pareto_front, trials_by_search
from study.report.table import (
    BOLD_NOTE,
    COMPARISON_HEADER,
    Table,
    comparison_texts,
    paired_caption,
    score_text,
    seeds_caption,
    shown,
)
from study.spec.schema import signs

_BEST_SHOWN = 10
_TRIALS_SHOWN = 10
MOST_ROWS_IN_A_TERMINAL = 60


def study_tables(results: Results) -> list[Table]:
    """The main one first."""
    trials = [_trials(results)] if results.manifest.search else []
    tables = [*_shaped_tables(results), *_best(results), _results(results), _settings(results), _pairs(results)]
    tables += [*effect_tables(results), *trials, *class_tables(results), _other_metrics(results)]
    return [table for table in tables if table.body]


def leading_tables(results: Results) -> list[Table]:
    """Those for a terminal."""
    preferred = [*_shaped_tables(results), *_best(results)]
    tables = [preferred[0] if preferred else _results(results), _pairs(results)]
    if results.is_ranked:
        tables += effect_tables(results)
    elif not _is_long(results):
        tables.insert(1, _settings(results))
    return [table for table in tables if table.body]


def _is_long(results: Results) -> bool:
    return results.is_ranked or len(results.with_role("design")) > MOST_ROWS_IN_A_TERMINAL


def _shaped_tables(results: Results) -> list[Table]:
    report = results.manifest.report
    metrics = report["metrics"] or [results.score_metric]
    return [_shaped(results, metric) for metric in metrics] if report["rows"] or report["columns"] else []


def _label(row: ScoredRow, column: str) -> str:
    return ", ".join(map(shown, [row.coordinates[column], *row.aliases.get(column, ())]))


def _model_header(results: Results) -> list[str]:
    return ["Language model"] if results.has_language_models else []


def _model_cell(results: Results, rows: Iterable[ScoredRow]) -> list[str]:
    models = " / ".join(dict.fromkeys(results.language_models_of(row) or "–" for row in rows))
    return [models] if results.has_language_models else []


def _best(results: Results) -> Iterator[Table]:
    top = [results.by_id[name] for name, standing in results.standings.items() if standing.rank <= _BEST_SHOWN]
    if not (top and _is_long(results)):
        return
    table = _ranked(results, top, "best", "Best configurations")
    caption = f"The best {len(top)} of {len(results.with_role('design')):,} configurations. {table.caption}"
    if more := sum(each.verdict == TIED and each.rank > _BEST_SHOWN for each in results.standings.values()):
        caption += f" Tied too: {more:,} further down."
    yield replace(table, caption=caption)


def _results(results: Results) -> Table:
    rows = results.with_role("design", "base", "winner")
    section = "All configurations" if _is_long(results) else "Results"
    if results.is_ranked:
        unranked = [row for row in rows if row.id not in results.standings]
        return _ranked(results, [*(results.by_id[name] for name in results.standings), *unranked], "results", section)
    table = _scores(results, rows, "results", section)
    if not results.comparisons:
        return table
    references = {row.reference for row in rows}
    body = [[*line, *_comparison(results, row, row.id in references)] for row, line in zip(rows, table.body)]
    caption = f"{table.caption} {paired_caption(results.score_metric, list(results.comparisons.values()))}"
    return replace(table, caption=caption, header=[*table.header, *COMPARISON_HEADER], body=body)


def _ranked(results: Results, rows: Sequence[ScoredRow], name: str, section: str) -> Table:
    table, body = _scores(results, rows, name, section), []
    for row, line in zip(rows, table.body):
        standing = results.standings.get(row.id)
        gap = standing and standing.gap
        to_best = wording.with_spread(results.selection_metric, gap.difference, signed=True) if gap else ""
        body.append([*line, str(standing.rank) if standing else "", to_best, standing.verdict if standing else ""])
    caption = f"{table.caption} Rank, gap and verdict are on validation nodes: a row is tied with the best if the 95% "
    caption += "interval of its gap, paired by seed, holds 0."
    return replace(table, caption=caption, header=[*table.header, "Rank", "Gap to the best", "Verdict"], body=body)


def _scores(results: Results, rows: Sequence[ScoredRow], name: str, section: str) -> Table:
    manifest = results.manifest
    in_variant = "variant" in manifest.columns and not manifest.search
    columns = [each for each in results.shown_columns if not in_variant or each in (*manifest.grid, "variant")]
    columns = columns or ["dataset"]
    metrics = list(dict.fromkeys([*results.leading_metrics, *(manifest.report["metrics"] or ())]))
    header = [*columns, "Role"] if manifest.search else list(columns)
    header += _model_header(results)
    labels, caption = len(header), seeds_caption(results, rows)
    header += map(wording.title, metrics)
    if results.constant_answer:
        constant_metric, answer = results.constant_answer
        metrics.append(constant_metric)
        header.append(answer.removeprefix("the ").capitalize())
        caption += f" {header[-1]}: the {wording.words(results.score_metric)} of giving that answer for every node."
    body = []
    for row in rows:
        line = [_label(row, column) for column in columns]
        if manifest.search:
            line.append(row.role)
        line += _model_cell(results, [row])
        body.append([*line, *(score_text(results, row, metric) for metric in metrics)])
    best = {row.id for row in results.best.values()} if len(rows) > len(results.best) else set()
    bold = {
        (i, labels + j) for i, row in enumerate(rows) if row.id in best for j in range(len(results.leading_metrics))
    }
    return Table(name, caption + (BOLD_NOTE if best else ""), header, body, labels=labels, section=section, bold=bold)


def _comparison(results: Results, row: ScoredRow, is_reference: bool) -> list[str]:
    if comparison := results.comparisons.get(row.id):
        return comparison_texts(results.score_metric, comparison, results.margin)
    return ["", "", "reference" if is_reference else ""]


def _pairs(results: Results) -> Table:
    body = []
    for pair, comparison in results.pairs.items():
        texts = (
            comparison_texts(results.score_metric, comparison, results.margin) if comparison else ["", "", "no result"]
        )
        body.append([*(results.name_of(results.by_id[name]) for name in pair), *texts])
    caption = paired_caption(results.score_metric, list(filter(None, results.pairs.values())))
    header = ["Configuration", "Against", *COMPARISON_HEADER]
    return Table("comparisons", caption, header, body, labels=2, section="Comparisons")


def _settings(results: Results) -> Table:
    """A row's name tells its grid point or its swept value. Whatever else differs is listed here."""
    manifest, rows = results.manifest, results.with_role("design", "base", "winner")
    named = {*manifest.grid, *(name for row in rows for name in (*row.swept, *row.suggested))}
    body = [[results.name_of(row), text] for row in rows if (text := results.settings_of(row, without=named))]
    caption, header = "The rows also differ in these settings.", ["Configuration", "Settings"]
    return Table("settings", caption, header, body, labels=2)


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
    header = ["Configuration", *map(wording.title, metrics)]
    return Table("other_metrics", "The other metrics, as means over seeds.", header, body, labels=1)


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
            side, top = (tuple(shown(values.get(name)) for name in names) for names in (down, across))
            places.setdefault(side, {})[top] = row
    tops = list({top: None for line in places.values() for top in line})

    def heading(top: tuple[str, ...]) -> str:
        return " / ".join(
            f"{n.rpartition('.')[2]}={v}" if v[:1].isdigit() and "." in n else v for n, v in zip(across, top)
        )

    header = [*down, *_model_header(results), *(heading(top) or wording.title(metric) for top in tops)]
    groups: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
    for top in tops if report["across"] else ():
        groups.setdefault(tuple(v for name, v in zip(across, top) if name != report["across"]), []).append(top)
    header += [" / ".join([*group, word]) for group in groups for word in ("Mean", "Spread")]
    body = []
    for side, line in places.items():
        cells = [*side, *_model_cell(results, line.values())]
        cells += [score_text(results, line[top], metric) if top in line else "–" for top in tops]
        for members in groups.values():
            means = [mean for top in members if top in line and (mean := line[top].mean(metric)) is not None]
            whole = len(means) == len(members)
            cells += [wording.number(metric, summary(means)) if whole else "–" for summary in (fmean, pstdev)]
        body.append(cells)
    subject = f"{wording.title(metric)} by {' and '.join(across)}" if across else wording.title(metric)
    caption = f"{subject}. {seeds_caption(results, rows)}"
    if groups:
        caption += f" Spread: the standard deviation across {report['across']}."
    return Table(metric, caption, header, body, labels=len(down) + len(_model_header(results)), section="Results")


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
                shown(row.params[name]) if name in row.params else score_text(results, row, name) for name in objectives
            ]
            body.append([str(row.trial), *(shown(row.coordinates[name]) for name in columns), *scores])
    caption = "The Pareto front." if front else f"The best {_TRIALS_SHOWN} trials of each search; summary.csv has all."
    header = ["Trial", *columns, *map(wording.title, objectives)]
    return Table(
        "trials", f"{caption} Trials have no test scores.", header, body, labels=1 + len(columns), section="Search"
    )
