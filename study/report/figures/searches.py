"""Figures of searches, and of which parameters matter."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from study.report import wording
from study.report.figures.canvas import COLORS, GREY, Picture, finish, lay_out_values, panels, shortened
from study.report.findings import grid_importances
from study.report.results import Results
from study.report.search import (
    comparable_scores,
    importances,
    objective_values,
    pareto_front,
    search_name,
    trials_by_search,
)
from study.spec.yaml_file import inline

_MOST_SEARCHES = 12


def search_figures(results: Results) -> Iterator[Picture]:
    search = results.manifest.search
    searches = list(trials_by_search(results).values())[:_MOST_SEARCHES]
    if not search or not any(row.is_complete for trials in searches for row in trials):
        return
    first, *more = search.objectives
    factor, best_so_far = wording.scale(first), np.fmax if search.objectives[first] == "maximize" else np.fmin

    figure, axes = panels(len(searches), 2, width=4.5)
    for panel, trials in zip(axes, searches):
        numbers = np.array([row.trial for row in trials])
        scores = factor * np.array([row.mean(first) for row in trials], dtype=float)
        complete = np.array([objective_values(results, row) is not None for row in trials])
        panel.plot(numbers[complete], scores[complete], "o", color=COLORS[0], markersize=3.5)
        panel.plot(numbers[~complete], scores[~complete], "x", color=GREY, markersize=4)
        panel.step(numbers, best_so_far.accumulate(np.where(complete, scores, np.nan)), where="post", color=COLORS[1])
        panel.set(xlabel="Trial", ylabel=wording.title(first), title=shortened(search_name(results, trials[0])))
        panel.xaxis.get_major_locator().set_params(integer=True)
    yield finish(
        figure, "search-history", "Search", "Each trial's mean and the best so far. A cross was stopped early."
    )

    names = [
        name for name in search.space if any(row.coordinates[name] is not None for row in searches[0] + searches[-1])
    ]
    figure, axes = panels(max(len(names), 1), 3, height=2.4, width=3)
    for panel, name in zip(axes, names):
        given = search.space[name]
        places = None if isinstance(given, dict) else lay_out_values(panel, given)
        if isinstance(given, dict) and given["log"]:
            panel.set_xscale("log")
            panel.xaxis.set_major_formatter(lambda value, _: f"{value:g}")
            panel.set_xticks(
                np.geomspace(given["low"], given["high"], 3).tolist(),
                [f"{v:.2g}" for v in np.geomspace(given["low"], given["high"], 3)],
            )
            panel.minorticks_off()
        for color, trials in zip(COLORS, searches):
            scored = [
                (r.coordinates[name], score) for r, score in comparable_scores(results, trials) if name in r.suggested
            ]
            along = [(places.get(inline(value)) if places else value, score) for value, score in scored]
            x, y = [at for at, _ in along if at is not None], [factor * s for at, s in along if at is not None]
            panel.plot(x, y, "o", color=color, markersize=3, alpha=0.75)
        panel.set(xlabel=name, ylabel=wording.title(first))
    if len(searches) > 1:
        labels = [shortened(search_name(results, trials[0])) for trials in searches[: len(COLORS)]]
        figure.legend(axes[0].lines, labels, loc="outside upper center", ncols=2)
    yield finish(figure, "search-parameters", "Search", "The trials along each parameter, after equal training.")

    if more:
        front = pareto_front(results)
        figure, axes = panels(len(searches), 2, width=4.5)
        for panel, trials in zip(axes, searches):
            points = sorted(
                (wording.scale(more[0]) * v[1], factor * v[0], r.id in front)
                for r in trials
                if (v := objective_values(results, r))
            )
            for on_front, look, color in ((False, "o", GREY), (True, "o-", COLORS[1])):
                chosen = [point for point in points if point[2] == on_front]
                panel.plot([p[0] for p in chosen], [p[1] for p in chosen], look, color=color, markersize=4)
            panel.set(
                xlabel=wording.title(more[0]),
                ylabel=wording.title(first),
                title=shortened(search_name(results, trials[0])),
            )
        yield finish(figure, "pareto-front", "Search", "Orange trials are beaten by no other on every objective.")


def importance_bars(results: Results) -> Iterator[Picture]:
    if results.manifest.search:
        searches = list(trials_by_search(results).values())[:_MOST_SEARCHES]
        found = {search_name(results, trials[0]): importances(results, trials) for trials in searches}
        section, how = "Search", "by fANOVA over the trials"
    else:
        found = {name: grid_importances(results, rows) for name, rows in results.by_dataset("design").items()}
        section, how = "Sensitivity", "between the configurations; the rest is interaction and noise"
    found = {name: shares for name, shares in list(found.items())[:_MOST_SEARCHES] if shares}
    if not found:
        return
    figure, axes = panels(len(found), 2, height=0.9 + 0.25 * max(map(len, found.values())), width=4.5)
    for panel, (name, shares) in zip(axes, found.items()):
        bars = panel.barh(list(shares)[::-1], list(shares.values())[::-1], color=COLORS[0], height=0.6)
        panel.bar_label(bars, fmt="%.2f", padding=3)
        panel.set(xlim=(0, 1.1), xlabel="Share of variance", title=shortened(name))
    yield finish(figure, "importance", section, f"Each parameter's share of the variance in validation scores, {how}.")
