"""The curves that stages record: over epochs, or over anything else, such as noise levels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dglmodels.spec.output import Curve
from study.report import wording
from study.report.figures.canvas import COLORS, Picture, finish, intervals, panels, shortened
from study.report.results import Results
from study.report.scoreboard import ScoredRow
from study.report.statistics import Estimate

_SEEDS = 10
_MOST_DATASETS = 6
_MOST_PANELS = 12


def recorded_curves(results: Results) -> Iterator[Picture]:
    datasets = results.by_dataset("design", "base", "winner")
    for number, (dataset, rows) in enumerate(list(datasets.items())[:_MOST_DATASETS], 1):
        chosen = _chosen(results, rows)
        curves = [results.curves(row, _SEEDS) for row in chosen]
        groups = defaultdict(list)
        for name, found in {name: found for each in curves for name, found in each.items()}.items():
            other_score = wording.metric_in(name) not in (None, results.manifest.metric)
            if found[0].x_label == "epoch":
                groups["training"].append(name)
            elif not other_score:
                groups[name.partition("/")[0]].append(name)
        for group, names in sorted(groups.items(), key=lambda item: item[0] == "training"):
            shown = names[:_MOST_PANELS]
            figure, axes = panels(len(shown), 2 if len(shown) in (2, 4) else 3, height=2.5, width=3.1)
            handles: dict[int, Any] = {}
            for panel, name in zip(axes, shown):
                handles |= {
                    i: _draw(panel, name, each[name], COLORS[i]) for i, each in enumerate(curves) if name in each
                }
            if len(chosen) > 1:
                labels = [shortened(results.name_of(chosen[index], without=["dataset"]), 56) for index in handles]
                figure.legend(handles.values(), labels, loc="outside upper center", ncols=2)
                figure.set_figheight(figure.get_figheight() + 0.1 * len(labels))
            caption = f"On {dataset}{intervals(results)}"
            if len(chosen) < len(rows):
                caption += " The reference and the best configurations are shown."
            name = f"{group}-{number}-{dataset}" if len(datasets) > 1 else group
            yield finish(figure, name, group.replace("_", " ").capitalize(), caption)


def _chosen(results: Results, rows: Sequence[ScoredRow]) -> list[ScoredRow]:
    if len(rows) <= len(COLORS):
        return list(rows)
    ranked = sorted(rows[1:], key=lambda row: -results.merit(row))
    return [rows[0], *ranked[:3]]


def _draw(axes: Any, name: str, curves: Sequence[Curve], color: str) -> Any:
    stage, _, metric = name.partition("/")
    longest = max(curves, key=lambda curve: len(curve.x))
    seeds = [curve.y for curve in curves if curve.x == longest.x]
    estimates = [Estimate.of(point) for point in zip(*seeds)]
    mean, margin = wording.scale(metric) * np.array([(e.mean, e.margin or 0) for e in estimates]).T
    axes.fill_between(longest.x, mean - margin, mean + margin, color=color, alpha=0.15, linewidth=0)
    marker = "o" if len(mean) < 12 else ""
    (line,) = axes.plot(longest.x, mean, color=color, linewidth=1.3, marker=marker, markersize=3)
    label = longest.x_label[:1].upper() + longest.x_label[1:]
    title = stage if longest.x_label == "epoch" else ""
    axes.set(xlabel=label, ylabel=wording.title(metric.partition("_under_")[0]), title=title)
    return line
