"""What each axis of a grid does, averaged over the other axes, and which axes interact."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product
from math import comb
from statistics import fmean, pvariance
from typing import Any

import numpy as np
from scipy.special import fdtrc

from study.report.scoreboard import Scoreboard, ScoredRow
from study.report.statistics import LEVEL, Comparison, Estimate, holm
from study.spec.yaml_file import inline

_STRONG_SHARE = 0.05
"""Of the variance between configurations."""

Place = tuple[str, ...]
"""A value of each of some axes, as it is spelt."""


@dataclass(frozen=True)
class Average:
    """Several configurations, taken as one."""

    rows: Sequence[ScoredRow]

    def values(self, metric: str) -> dict[int, float]:
        each = [row.values(metric) for row in self.rows]
        return {seed: fmean(own[seed] for own in each) for seed in each[0] if all(seed in own for own in each)}

    def estimate(self, metric: str) -> Estimate | None:
        return Estimate.of(list(values.values())) if (values := self.values(metric)) else None


@dataclass(frozen=True)
class Averages:
    """For the values of some axes. All are over the same settings of the others, so that failures bias none."""

    by_place: Mapping[Place, Average]
    over: Sequence[str]
    settings: int
    left_out: int
    """Settings of the other axes at which something failed or has not run."""


@dataclass(frozen=True)
class Effect:
    axis: str
    averages: Averages
    best: str
    """The value with the best validation score."""
    span: float
    """From that score to the worst."""
    comparisons: Mapping[str, Comparison]
    """Each other value with the best, in the study's score."""


@dataclass(frozen=True)
class Interaction:
    axes: tuple[str, str]
    share: float
    best_at: Mapping[str, str]
    """For each value of the second axis, the best of the first."""


class Grid:
    """One data set's configurations."""

    def __init__(self, scoreboard: Scoreboard, rows: Sequence[ScoredRow]) -> None:
        self._scoreboard = scoreboard
        placed = [(row.coordinates | point, row) for row in rows for point in row.points]
        names = scoreboard.design_axes
        self.values: dict[str, dict[str, Any]] = {
            name: {inline(at.get(name)): at.get(name) for at, _ in placed} for name in names
        }
        """For each axis, its values by their spelling."""
        self._placed = [({name: inline(at.get(name)) for name in names}, row) for at, row in placed]
        self._varied = [name for name in names if len(self.values[name]) > 1]
        self.axes = [name for name in self._varied if name in (*scoreboard.manifest.grid, "variant")]

    def averages(self, *axes: str) -> Averages | None:
        over = [name for name in self._varied if name not in axes and not self._follows_from(name, axes)]
        table: dict[Place, dict[Place, ScoredRow]] = defaultdict(dict)
        for at, row in self._placed:
            table[tuple(at[name] for name in over)][tuple(at[name] for name in axes)] = row
        acting = [line for line in table.values() if len({row.id for row in line.values()}) > 1]
        finished = [{place: row for place, row in line.items() if self._has_score(row)} for line in acting]
        lines = list(filter(None, finished))
        places = list({place: None for line in lines for place in line})
        # A gap costs either its setting of the other axes or its place, whichever loses fewer configurations.
        whole_lines = [line for line in lines if len(line) == len(places)]
        whole_places = [place for place in places if all(place in line for line in lines)]
        if len(whole_lines) * len(places) >= len(lines) * len(whole_places):
            lines = whole_lines
        else:
            places = whole_places
        if not lines or len(places) < 2:
            return None
        by_place = {place: Average([line[place] for line in lines]) for place in places}
        return Averages(by_place, over, len(lines), len(acting) - len(lines))

    @cached_property
    def effects(self) -> list[Effect]:
        """The largest first. Together they are one family for Holm's correction."""
        found = [effect for axis in self.axes if (effect := self._effect(axis))]
        if not any(effect.averages.over for effect in found):
            return []
        corrected = holm({(effect.axis, value): c for effect in found for value, c in effect.comparisons.items()})
        found = [
            replace(effect, comparisons={value: corrected[effect.axis, value] for value in effect.comparisons})
            for effect in found
        ]
        return sorted(found, key=lambda effect: -effect.span)

    @cached_property
    def interactions(self) -> list[Interaction]:
        """The strong ones that the seeds agree on, the strongest first."""
        axes = [effect.axis for effect in self.effects]
        found = (self._interaction(*pair, LEVEL / comb(len(axes), 2)) for pair in combinations(axes, 2))
        return sorted(filter(None, found), key=lambda interaction: -interaction.share)

    def shares(self) -> dict[str, float]:
        """Each axis's own share of the variance between the configurations' validation means."""
        shares = {}
        for effect in self.effects:
            averages = effect.averages.by_place.values()
            if total := self._variance_within(effect.averages):
                shares[effect.axis] = pvariance([self._merit(average) for average in averages]) / total
        return dict(sorted(shares.items(), key=lambda item: -item[1]))

    def _effect(self, axis: str) -> Effect | None:
        if not (averages := self.averages(axis)):
            return None
        by_value = {value: average for (value,), average in averages.by_place.items()}
        merits = {value: self._merit(average) for value, average in by_value.items()}
        best, metric = max(merits, key=merits.__getitem__), self._scoreboard.score_metric
        best_scores, comparisons = by_value[best].values(metric), {}
        for value, average in by_value.items():
            if value != best and (
                found := Comparison.paired(average.values(metric), best_scores, self._scoreboard.sign)
            ):
                comparisons[value] = found
        return Effect(axis, averages, best, merits[best] - min(merits.values()), comparisons)

    def _interaction(self, first: str, second: str, level: float) -> Interaction | None:
        """A two-way analysis of variance, with the seeds as repeated measures."""
        if not (averages := self.averages(first, second)):
            return None
        firsts, seconds = (list(dict.fromkeys(side)) for side in zip(*averages.by_place))
        if len(averages.by_place) < len(firsts) * len(seconds) or min(len(firsts), len(seconds)) < 2:
            return None
        by_seed = [
            averages.by_place[place].values(self._scoreboard.selection_metric) for place in product(firsts, seconds)
        ]
        seeds = sorted(set.intersection(*map(set, by_seed)))
        if len(seeds) < 2 or not (total := self._variance_within(averages)):
            return None
        scores = np.array([[own[seed] for seed in seeds] for own in by_seed]).reshape(len(firsts), len(seconds), -1)
        beyond_effects = scores - scores.mean(0) - scores.mean(1, keepdims=True) + scores.mean((0, 1))
        signal, noise = np.square(beyond_effects.mean(2)).mean(), beyond_effects.var(2, ddof=1).mean()
        freedom = (len(firsts) - 1) * (len(seconds) - 1)
        p_value = fdtrc(freedom, freedom * (len(seeds) - 1), len(seeds) * signal / max(noise, 1e-30))
        if signal < _STRONG_SHARE * total or p_value >= level:
            return None
        best = (self._scoreboard.sign * scores.mean(2)).argmax(0)
        return Interaction((first, second), float(signal / total), {at: firsts[i] for at, i in zip(seconds, best)})

    def _follows_from(self, name: str, axes: Sequence[str]) -> bool:
        """As a setting does that a grid lists together with another."""
        places = {tuple(at[axis] for axis in axes) for at, _ in self._placed}
        return len({(at[name], *(at[axis] for axis in axes)) for at, _ in self._placed}) == len(places)

    def _has_score(self, row: ScoredRow) -> bool:
        return row.is_complete and row.estimate(self._scoreboard.selection_metric) is not None

    def _merit(self, average: Average) -> float:
        return fmean(map(self._scoreboard.merit, average.rows))

    def _variance_within(self, averages: Averages) -> float:
        return float(np.var(list(self._merits_within(averages))))

    def _merits_within(self, averages: Averages) -> Iterator[float]:
        return (self._scoreboard.merit(row) for average in averages.by_place.values() for row in average.rows)
