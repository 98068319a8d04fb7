"""Figures of grids, sensitivity sweeps and ablations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from study.report import wording
from study.report.effects import Average
from study.report.figures.canvas import (
    COLORS,
    GREY,
    Picture,
    finish,
    intervals,
    keep_within_scores,
    lay_out_values,
    pages,
    panels,
    wrapped,
)
from study.report.findings import is_numeric
from study.report.grid_report import averaged_over
from study.report.results import Results
from study.report.scoreboard import ScoredRow
from study.spec.yaml_file import inline

_MOST_DIFFERENCES = 48
_CHARTS_ON_A_PAGE = 6

Line = Sequence[tuple[Any, Average]]
"""The values of an axis, each with its scores."""


@dataclass(frozen=True)
class _Chart:
    dataset: str
    lines: Mapping[str, Line]
    note: str = ""


def sensitivity_curves(results: Results) -> Iterator[Picture]:
    metrics, swept = results.leading_metrics, [name for row in results.rows for name in row.swept]
    for axis in dict.fromkeys(swept or results.manifest.grid):
        charts = [chart for dataset in results.grids for chart in _charts(results, dataset, axis)]
        for name, page in pages(f"sensitivity-{axis}", charts, _CHARTS_ON_A_PAGE):
            legends = [[wrapped(label, 30) for label in chart.lines] for chart in page]
            legend_lines = max(sum(label.count("\n") + 1 for label in labels) for labels in legends)
            width = 5.2 if legend_lines > 1 else 4.5
            figure, axes = panels(len(page) * len(metrics), len(metrics), max(2.7, 0.8 + 0.19 * legend_lines), width)
            for index, (chart, labels) in enumerate(zip(page, legends)):
                for panel, metric in zip(axes[index * len(metrics) :], metrics):
                    handles = _draw_lines(panel, chart.lines, metric)
                    panel.set(xlabel=axis, ylabel=wording.title(metric), title=wrapped(chart.dataset))
                    keep_within_scores(panel, metric)
                if any(labels):
                    panel.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1))
            notes = "".join(dict.fromkeys(chart.note for chart in page))
            yield finish(figure, name, "Sensitivity", f"The effect of {axis}{intervals(results)}{notes}")


def _charts(results: Results, dataset: str, axis: str) -> Iterator[_Chart]:
    """A line for each setting of the other axes or, where those are too many to tell apart, one for their mean."""
    if axis == "dataset":
        return
    lines, grid = _lines(results, results.by_dataset("design")[dataset], axis), results.grids[dataset]
    if len(lines) > len(COLORS) and axis in grid.axes and (averages := grid.averages(axis)):
        mean = [(grid.values[axis][value], average) for (value,), average in averages.by_place.items()]
        note = f" A point is {averaged_over(averages)}."
        if missing := [value for value in grid.values[axis] if (value,) not in averages.by_place]:
            note += f" Failed or not run: {wording.listed(missing)}."
        yield _Chart(dataset, {"": mean}, note)
        return
    for _, some in pages(axis, list(lines.items()), len(COLORS)):
        yield _Chart(dataset, dict(some))


def _lines(results: Results, rows: Sequence[ScoredRow], axis: str) -> dict[str, Line]:
    """Rows that differ only on the axis."""
    others = [column for column in (*results.manifest.grid, "variant") if column not in (axis, "dataset")]
    lines = defaultdict(list)
    for row in rows:
        if axis in row.swept or (axis in results.manifest.grid and row.coordinates[axis] is not None):
            lines[results.describe(row, others)].append(row)
    return {
        label: [(row.coordinates[axis], Average([row])) for row in line]
        for label, line in lines.items()
        if len(line) > 1 and any(row.is_complete for row in line)
    }


def _draw_lines(axes: Any, lines: Mapping[str, Line], metric: str) -> list[Any]:
    values = [value for line in lines.values() for value, _ in line]
    places, handles = lay_out_values(axes, values), []
    for index, (color, line) in enumerate(zip(COLORS, lines.values())):
        points = []
        for value, average in line:
            estimate = average.estimate(metric)
            scores = (estimate.mean, estimate.margin or 0) if estimate else (np.nan, np.nan)
            points.append((places[inline(value)], *(wording.scale(metric) * score for score in scores)))
        x, mean, margin = np.array(sorted(points)).T
        if is_numeric(values):
            axes.fill_between(x, mean - margin, mean + margin, color=color, alpha=0.25 / len(lines) ** 0.7, linewidth=0)
            handles += axes.plot(x, mean, "o-", color=color, markersize=3.5)
        else:
            shift = (index - (len(lines) - 1) / 2) * 0.5 / len(lines)
            handles.append(axes.errorbar(x + shift, mean, margin, fmt="o", color=color, markersize=4, capsize=2))
    return handles


def differences(results: Results) -> Iterator[Picture]:
    if not results.comparisons or results.is_ranked:
        return
    largest = set(
        sorted(results.comparisons, key=lambda n: -abs(results.comparisons[n].difference.mean))[:_MOST_DIFFERENCES]
    )
    shown = [(results.by_id[name], c) for name, c in results.comparisons.items() if name in largest]
    labels = [wrapped(results.name_of(row), 60) for row, _ in shown]
    row_height = 0.08 + 0.16 * max(label.count("\n") + 1 for label in labels)
    figure, (axes,) = panels(1, 1, height=0.8 + row_height * len(shown), width=7.5)
    factor = wording.scale(results.score_metric)
    for place, (_, comparison) in enumerate(shown):
        color = {"better": COLORS[2], "worse": COLORS[1]}.get(comparison.verdict, GREY)
        mean, margin = comparison.difference.mean, comparison.difference.margin or 0
        axes.errorbar(factor * mean, place, xerr=factor * margin, fmt="o", color=color, markersize=4, capsize=2)
    axes.axvline(0, color="black", linewidth=0.8)
    unit = ""
    if wording.in_percent(results.score_metric):
        unit = " (points)"
        axes.set_xlim(np.clip(axes.get_xlim(), -100, 100))
    axes.set_yticks(range(len(shown)), labels)
    axes.set(ylim=(len(shown) - 0.5, -0.5), xlabel=f"Difference in {wording.words(results.score_metric)}{unit}")
    caption = f"Differences from the reference, paired by seed{intervals(results)} "
    caption += "Green is better and orange worse after Holm's correction; grey is not resolved."
    if len(shown) < len(results.comparisons):
        caption += f" These are the {len(shown)} largest of {len(results.comparisons):,}; the table has all."
    yield finish(figure, "differences", "Differences", caption)
