"""Two axes of a grid against each other, averaged over any others."""

from __future__ import annotations

from collections.abc import Iterator
from math import ceil
from typing import Any

import numpy as np

from study.report import wording
from study.report.effects import Averages, Grid
from study.report.figures.canvas import Picture, finish, pages, panels, wrapped
from study.report.grid_report import averaged_over
from study.report.results import Results

_DATASETS_ON_A_PAGE = 6
_MOST_TICKS = 16


def heat_maps(results: Results) -> Iterator[Picture]:
    maps = []
    for dataset, grid in results.grids.items():
        if len(sides := _sides(grid)) == 2 and (averages := grid.averages(*sides)):
            maps.append((dataset, {name: list(grid.values[name]) for name in sides}, averages))
    metrics = results.leading_metrics
    for name, page in pages("heat-map", maps, _DATASETS_ON_A_PAGE):
        figure, axes = panels(len(page) * len(metrics), len(metrics), height=3, width=4.5)
        for index, (dataset, values, averages) in enumerate(page):
            for panel, metric in zip(axes[index * len(metrics) :], metrics):
                _draw_map(panel, values, averages, metric, "viridis" if results.sign > 0 else "viridis_r")
                panel.set_title(wrapped(f"{dataset}: {wording.words(metric)}"))
        notes = dict.fromkeys(f" A square is {averaged_over(averages)}." for _, _, averages in page if averages.over)
        caption = f"Means over seeds; brighter is better.{''.join(notes)} A blank square failed or has not run."
        yield finish(figure, name, "Sensitivity", caption)


def _sides(grid: Grid) -> list[str]:
    """The pair that interacts most, or else the two parameters that matter most. The longer one lies across."""
    by_effect = [effect.axis for effect in grid.effects if effect.axis != "variant"]
    sides = grid.interactions[0].axes if grid.interactions else by_effect[:2]
    return sorted(sides, key=lambda name: -len(grid.values[name]))


def _draw_map(axes: Any, sides: dict[str, list[str]], averages: Averages, metric: str, colors: str) -> None:
    (across, columns), (down, lines) = sides.items()
    means = np.full((len(lines), len(columns)), np.nan)
    for (column, line), average in averages.by_place.items():
        if estimate := average.estimate(metric):
            means[lines.index(line), columns.index(column)] = estimate.mean
    image = axes.imshow(means, cmap=colors, aspect="auto")
    if len(columns) <= 10 and len(lines) <= 12:
        for i, j in np.argwhere(np.isfinite(means)):
            _, green, _, _ = image.cmap(image.norm(means[i, j]))
            color = "black" if green > 0.65 else "white"
            axes.text(j, i, wording.number(metric, means[i, j]), ha="center", va="center", color=color, fontsize=8)
    else:
        axes.figure.colorbar(image, format=lambda value, _: wording.number(metric, value))
    is_crowded = sum(len(name) + 2 for name in columns) > 48
    axes.set_xticks(*_ticks(columns), **({"rotation": 45, "ha": "right"} if is_crowded else {}))
    axes.set_yticks(*_ticks(lines))
    axes.set(xlabel=across, ylabel=down)
    axes.grid(False)


def _ticks(names: list[str]) -> tuple[range, list[str]]:
    places = range(0, len(names), ceil(len(names) / _MOST_TICKS))
    return places, [wrapped(names[place], 20) for place in places]
