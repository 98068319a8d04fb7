"""The curves that stages record: over epochs, or over anything else, such as noise levels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dglmodels.spec.output import Curve
from study.report import wording
from study.report.figures.canvas import (
    COLORS,
    Picture,
    add_legend,
    finish,
    intervals,
    keep_within_scores,
    pages,
    panels,
)
from study.report.results import Results
from study.report.scoreboard import ScoredRow
from study.report.statistics import Estimate

_SEEDS = 10
_PANELS_ON_A_PAGE = 12


def recorded_curves(results: Results) -> Iterator[Picture]:
    datasets = results.by_dataset("design", "base", "winner")
    for number, (dataset, rows) in enumerate(datasets.items(), 1):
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
            stem = f"{group}-{number}-{dataset[:40]}" if len(datasets) > 1 else group
            for name, page in pages(stem, names, _PANELS_ON_A_PAGE):
                figure, axes = panels(len(page), 2 if len(page) in (2, 4) else 3, height=2.5, width=3.1)
                handles: dict[int, Any] = {}
                for panel, curve in zip(axes, page):
                    handles |= {
                        i: _draw(panel, curve, each[curve], COLORS[i]) for i, each in enumerate(curves) if curve in each
                    }
                    keep_within_scores(panel, curve)
                if len(chosen) > 1:
                    labels = [results.name_of(chosen[index], without=["dataset"]) for index in handles]
                    add_legend(figure, list(handles.values()), labels)
                caption = _caption(results, dataset, chosen, len(rows), is_training=group == "training")
                yield finish(figure, name, group.replace("_", " ").capitalize(), caption)


def _caption(results: Results, dataset: str, chosen: Sequence[ScoredRow], rows: int, is_training: bool) -> str:
    caption = f"On {dataset}{intervals(results)}"
    if len(chosen) < rows:
        which = "the best" if results.is_ranked else "the reference and the best"
        caption += f" Of {rows:,} configurations, {which} are shown."
    if any(len(row.cells) > _SEEDS for row in chosen):
        caption += f" The first {_SEEDS} seeds are used."
    return caption if is_training else f"{caption} cells.csv has the other metrics."


def _chosen(results: Results, rows: Sequence[ScoredRow]) -> list[ScoredRow]:
    if len(rows) <= len(COLORS):
        return list(rows)
    if results.is_ranked:
        return sorted(rows, key=lambda row: -results.merit(row))[:4]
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
