"""Figures of grids, sensitivity sweeps and ablations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from study.report import wording
from study.report.figures.canvas import COLORS, GREY, Picture, finish, intervals, lay_out_values, panels, shortened
from study.report.findings import is_numeric
from study.report.results import Results
from study.report.scoreboard import ScoredRow
from study.spec.yaml_file import inline

_MOST_DIFFERENCES = 48
_MOST_DATASETS = 8


def sensitivity_curves(results: Results) -> Iterator[Picture]:
    metrics = list(dict.fromkeys([results.selection_metric, results.score_metric]))
    swept = [name for row in results.rows for name in row.swept]
    for name in dict.fromkeys(swept or results.manifest.grid):
        lines = {dataset: _lines(results, rows, name) for dataset, rows in results.by_dataset("design").items()}
        lines = dict([(dataset, found) for dataset, found in lines.items() if found][:_MOST_DATASETS])
        if not lines or name == "dataset":
            continue
        figure, axes = panels(len(lines) * len(metrics), len(metrics), width=4.5)
        for index, (dataset, series) in enumerate(lines.items()):
            for panel, metric in zip(axes[index * len(metrics) :], metrics):
                handles = _draw_lines(panel, series, name, metric)
                panel.set(xlabel=name, ylabel=wording.title(metric), title=shortened(dataset))
            if len(series) > 1:
                panel.legend(handles, map(shortened, series), loc="upper left", bbox_to_anchor=(1, 1))
        yield finish(figure, f"sensitivity-{name}", "Sensitivity", f"The effect of {name}{intervals(results)}")


def _lines(results: Results, rows: Sequence[ScoredRow], name: str) -> dict[str, list[ScoredRow]]:
    """Rows that differ only in `name`. Of too many such lines, those with the best points."""
    others = [column for column in (*results.manifest.grid, "variant") if column not in (name, "dataset")]
    lines = defaultdict(list)
    for row in rows:
        if name in row.swept or (name in results.manifest.grid and row.coordinates[name] is not None):
            lines[results.describe(row, others)].append(row)
    drawn = {label: line for label, line in lines.items() if len(line) > 1 and any(row.is_complete for row in line)}
    top = sorted(drawn, key=lambda label: -max(map(results.merit, drawn[label])))
    return {label: line for label, line in drawn.items() if label in top[: len(COLORS)]}


def _draw_lines(axes: Any, series: dict[str, list[ScoredRow]], name: str, metric: str) -> list[Any]:
    values = [row.coordinates[name] for rows in series.values() for row in rows]
    places, handles = lay_out_values(axes, values), []
    for index, (color, rows) in enumerate(zip(COLORS, series.values())):
        points = []
        for row in rows:
            estimate = row.estimate(metric)
            scores = (estimate.mean, estimate.margin or 0) if estimate else (np.nan, np.nan)
            points.append((places[inline(row.coordinates[name])], *(wording.scale(metric) * v for v in scores)))
        x, mean, margin = np.array(sorted(points)).T
        if is_numeric(values):
            axes.fill_between(
                x, mean - margin, mean + margin, color=color, alpha=0.25 / len(series) ** 0.7, linewidth=0
            )
            handles += axes.plot(x, mean, "o-", color=color, markersize=3.5)
        else:
            shift = (index - (len(series) - 1) / 2) * 0.5 / len(series)
            handles.append(axes.errorbar(x + shift, mean, margin, fmt="o", color=color, markersize=4, capsize=2))
    return handles


def differences(results: Results) -> Iterator[Picture]:
    if not results.comparisons:
        return
    largest = set(
        sorted(results.comparisons, key=lambda n: -abs(results.comparisons[n].difference.mean))[:_MOST_DIFFERENCES]
    )
    shown = [(results.by_id[name], c) for name, c in results.comparisons.items() if name in largest]
    figure, (axes,) = panels(1, 1, height=0.8 + 0.24 * len(shown), width=7.5)
    factor = wording.scale(results.score_metric)
    for place, (_, comparison) in enumerate(shown):
        color = {"better": COLORS[2], "worse": COLORS[1]}.get(comparison.verdict, GREY)
        mean, margin = comparison.difference.mean, comparison.difference.margin or 0
        axes.errorbar(factor * mean, place, xerr=factor * margin, fmt="o", color=color, markersize=4, capsize=2)
    unit = " (points)" if wording.in_percent(results.score_metric) else ""
    axes.axvline(0, color="black", linewidth=0.8)
    axes.set_yticks(range(len(shown)), [shortened(results.name_of(row), 60) for row, _ in shown])
    axes.set(ylim=(len(shown) - 0.5, -0.5), xlabel=f"Difference in {wording.words(results.score_metric)}{unit}")
    caption = f"Differences from the reference, paired by seed{intervals(results)} "
    caption += "Green is better and orange worse after Holm's correction; grey is not resolved."
    if len(shown) < len(results.comparisons):
        caption += f" The {len(shown)} largest are shown."
    yield finish(figure, "differences", "Differences", caption)


def heat_maps(results: Results) -> Iterator[Picture]:
    """Of the two axes with the most values. Any others are held at the best configuration's."""
    maps = {}
    for dataset, best in list(results.best.items())[:_MOST_DATASETS]:
        rows = results.by_dataset("design")[dataset]
        placed = [(row.coordinates | point, row) for row in rows for point in row.points]
        values = {name: list({inline(at[name]): None for at, _ in placed}) for name in results.manifest.grid}
        axes = sorted((name for name in values if len(values[name]) > 1), key=lambda name: -len(values[name]))
        if len(axes) >= 2 and not best.swept and len(values[axes[0]]) <= 30:
            held = {name: (best.coordinates | best.points[0]).get(name) for name in [*axes[2:], "variant"]}
            inside = [(at, row) for at, row in placed if all(at.get(name) == value for name, value in held.items())]
            maps[dataset] = {name: values[name] for name in axes[:2]}, inside
    if not maps:
        return
    metrics = list(dict.fromkeys([results.selection_metric, results.score_metric]))
    figure, axes_list = panels(len(maps) * len(metrics), len(metrics), height=3, width=4.5)
    for index, (dataset, (sides, inside)) in enumerate(maps.items()):
        for panel, metric in zip(axes_list[index * len(metrics) :], metrics):
            _draw_map(panel, sides, inside, metric)
            panel.set_title(f"{shortened(dataset, 24)}: {wording.words(metric)}")
    yield finish(figure, "heat-map", "Sensitivity", "Means over seeds. A blank square failed or has not run.")


def _draw_map(
    axes: Any, sides: dict[str, list[str]], rows: Sequence[tuple[dict[str, Any], ScoredRow]], metric: str
) -> None:
    (across, columns), (down, lines) = sides.items()
    grid = np.full((len(lines), len(columns)), np.nan)
    for at, row in rows:
        if (mean := row.mean(metric)) is not None:
            grid[lines.index(inline(at[down])), columns.index(inline(at[across]))] = mean
    image = axes.imshow(grid, cmap="viridis", aspect="auto")
    if len(columns) <= 10 and len(lines) <= 12:
        for i, j in np.argwhere(np.isfinite(grid)):
            color = "black" if image.norm(grid[i, j]) > 0.6 else "white"
            axes.text(j, i, wording.number(metric, grid[i, j]), ha="center", va="center", color=color, fontsize=8)
    else:
        axes.figure.colorbar(image, format=lambda value, _: wording.number(metric, value))
    axes.set_xticks(
        range(len(columns)), [shortened(name, 16) for name in columns], rotation=45 if len(columns) > 7 else 0
    )
    axes.set_yticks(range(len(lines)), [shortened(name, 16) for name in lines])
    axes.set(xlabel=across, ylabel=down)
    axes.grid(False)
