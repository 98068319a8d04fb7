"""Figures of searches, and of which parameters matter."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from study.report import wording
from study.report.figures.canvas import (
    COLORS,
    GREY,
    Picture,
    add_legend,
    finish,
    keep_within_scores,
    lay_out_values,
    pages,
    panels,
    wrapped,
)
from study.report.results import Results
from study.report.scoreboard import ScoredRow
from study.report.search import (
    comparable_scores,
    importances,
    objective_values,
    pareto_front,
    search_name,
    trials_by_search,
)
from study.spec.yaml_file import inline
from study.store.manifest import SearchNotes

_PANELS_ON_A_PAGE = 12
Searches = Sequence[Sequence[ScoredRow]]
"""Each one's trials."""


def search_figures(results: Results) -> Iterator[Picture]:
    search, searches = results.manifest.search, list(trials_by_search(results).values())
    if not search or not any(row.is_complete for trials in searches for row in trials):
        return
    yield from (_histories(results, search, *page) for page in pages("search-history", searches, _PANELS_ON_A_PAGE))
    yield from (_parameters(results, search, *page) for page in pages("search-parameters", searches, len(COLORS)))
    if len(search.objectives) > 1:
        yield from (_fronts(results, search, *page) for page in pages("pareto-front", searches, _PANELS_ON_A_PAGE))


def _histories(results: Results, search: SearchNotes, name: str, searches: Searches) -> Picture:
    objective, direction = next(iter(search.objectives.items()))
    best_so_far = np.fmax if direction == "maximize" else np.fmin
    figure, axes = panels(len(searches), 2, width=4.5)
    for panel, trials in zip(axes, searches):
        numbers = np.array([row.trial for row in trials])
        scores = wording.scale(objective) * np.array([row.mean(objective) for row in trials], dtype=float)
        complete = np.array([objective_values(results, row) is not None for row in trials])
        panel.plot(numbers[complete], scores[complete], "o", color=COLORS[0], markersize=3.5)
        panel.plot(numbers[~complete], scores[~complete], "x", color=GREY, markersize=4)
        panel.step(numbers, best_so_far.accumulate(np.where(complete, scores, np.nan)), where="post", color=COLORS[1])
        panel.set(xlabel="Trial", ylabel=wording.title(objective), title=wrapped(search_name(results, trials[0])))
        panel.xaxis.get_major_locator().set_params(integer=True)
        keep_within_scores(panel, objective)
    return finish(figure, name, "Search", "Each trial's mean and the best so far. A cross was stopped early.")


def _parameters(results: Results, search: SearchNotes, name: str, searches: Searches) -> Picture:
    objective = next(iter(search.objectives))
    rows = [row for trials in searches for row in trials]
    params = [param for param in search.space if any(row.coordinates[param] is not None for row in rows)]
    figure, axes = panels(max(len(params), 1), 2 if len(params) == 4 else 3, height=2.4, width=3.3)
    for panel, param in zip(axes, params):
        given = search.space[param]
        places = None if isinstance(given, dict) else lay_out_values(panel, given)
        if isinstance(given, dict) and given["log"]:
            ticks = np.geomspace(given["low"], given["high"], 3).tolist()
            panel.set_xscale("log")
            panel.set_xticks(ticks, [f"{tick:.2g}" for tick in ticks])
            panel.minorticks_off()
        for color, trials in zip(COLORS, searches):
            scored = [(r.coordinates[param], s) for r, s in comparable_scores(results, trials) if param in r.suggested]
            along = [(places.get(inline(value)) if places else value, score) for value, score in scored]
            points = [(at, wording.scale(objective) * score) for at, score in along if at is not None]
            panel.plot([x for x, _ in points], [y for _, y in points], "o", color=color, markersize=3, alpha=0.75)
        panel.set(xlabel=param, ylabel=wording.title(objective))
        keep_within_scores(panel, objective)
    if len(searches) > 1:
        add_legend(figure, axes[0].lines, [search_name(results, trials[0]) for trials in searches])
    return finish(figure, name, "Search", "The trials along each parameter, after equal training.")


def _fronts(results: Results, search: SearchNotes, name: str, searches: Searches) -> Picture:
    (first, second, *more), front = search.objectives, pareto_front(results)
    figure, axes = panels(len(searches), 2, width=4.5)
    for panel, trials in zip(axes, searches):
        points = sorted(
            (wording.scale(second) * values[1], wording.scale(first) * values[0], row.id in front)
            for row in trials
            if (values := objective_values(results, row))
        )
        for on_front, look, color in ((False, "o", GREY), (True, "o-", COLORS[1])):
            chosen = [point for point in points if point[2] == on_front]
            panel.plot([p[0] for p in chosen], [p[1] for p in chosen], look, color=color, markersize=4)
        title = wrapped(search_name(results, trials[0]))
        panel.set(xlabel=wording.title(second), ylabel=wording.title(first), title=title)
        keep_within_scores(panel, first)
    caption = "Orange trials are beaten by no other on every objective."
    if more:
        caption += f" The table also has {wording.listed(list(map(wording.words, more)))}."
    return finish(figure, name, "Search", caption)


def importance_bars(results: Results) -> Iterator[Picture]:
    if results.manifest.search:
        searches = trials_by_search(results).values()
        found = {search_name(results, trials[0]): importances(results, trials) for trials in searches}
        section, how = "Search", "by fANOVA over the trials"
    else:
        found = {dataset: grid.shares() for dataset, grid in results.grids.items()}
        section, how = "Sensitivity", "between the configurations; the rest is interaction and noise"
    for name, page in pages("importance", [item for item in found.items() if item[1]], _PANELS_ON_A_PAGE):
        figure, axes = panels(len(page), 2, height=0.9 + 0.25 * max(len(shares) for _, shares in page), width=4.5)
        for panel, (title, shares) in zip(axes, page):
            bars = panel.barh(list(shares)[::-1], list(shares.values())[::-1], color=COLORS[0], height=0.6)
            panel.bar_label(bars, fmt="%.2f", padding=3)
            panel.set(xlim=(0, 1), xlabel="Share of variance", title=wrapped(title, 36))
        yield finish(figure, name, section, f"Each parameter's share of the variance in validation scores, {how}.")
