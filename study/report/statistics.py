"""Intervals and tests over seeds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from math import sqrt
from operator import itemgetter
from statistics import fmean

import numpy as np
from scipy.special import stdtr, stdtrit

LEVEL = 0.05
_POWER = 0.8
_MOST_SEEDS = 100
COMPARISON_COLUMNS = ("difference", "difference_low", "difference_high", "p_value", "p_holm", "verdict")


@dataclass(frozen=True)
class Estimate:
    count: int
    mean: float
    std: float | None
    margin: float | None
    """Half the width of Student's 95% interval. One value has none."""

    @staticmethod
    def of(values: Sequence[float]) -> Estimate:
        count, mean = len(values), fmean(values)
        if count == 1:
            return Estimate(1, mean, None, None)
        # Equal values can differ from their rounded mean.
        std = sqrt(sum((value - mean) ** 2 for value in values) / (count - 1)) if min(values) < max(values) else 0.0
        return Estimate(count, mean, std, _t_of_the_interval(count) * std / sqrt(count))


@dataclass(frozen=True)
class Comparison:
    difference: Estimate
    p_value: float | None
    p_holm: float | None = None
    sign: int = 1
    """-1 where a lower score is better."""
    level: float = LEVEL
    """The p-value that it must get under, given the rest of its family."""

    @property
    def is_resolved(self) -> bool:
        return self.p_holm is not None and self.p_holm < LEVEL

    @property
    def verdict(self) -> str:
        if self.is_resolved:
            return "better" if self.sign * self.difference.mean > 0 else "worse"
        seeds = self.difference.count
        return "not resolved at 1 seed" if seeds == 1 else f"not resolved at {seeds} seeds"

    @property
    def bound(self) -> float | None:
        """The largest difference, either way, that its interval allows."""
        return None if self.difference.margin is None else abs(self.difference.mean) + self.difference.margin

    @property
    def seeds_to_resolve(self) -> int | None:
        """With so many, a difference and a spread like these are resolved four times in five. None beyond 100."""
        size, spread = abs(self.difference.mean), self.difference.std
        if self.is_resolved or spread is None or size < 1e-12:
            return None
        seeds = np.arange(self.difference.count + 1, _MOST_SEEDS + 1)
        if spread < 1e-12:
            enough = seeds[2.0 ** (1 - seeds) < self.level]
        else:
            enough = seeds[size * np.sqrt(seeds) >= spread * _t_to_resolve(self.level)[seeds - 2]]
        return int(enough[0]) if len(enough) else None

    def turned(self) -> Comparison:
        """Of the second with the first."""
        return replace(self, difference=replace(self.difference, mean=-self.difference.mean))

    def as_columns(self) -> dict[str, object]:
        mean, margin = self.difference.mean, self.difference.margin
        ends = (None, None) if margin is None else (mean - margin, mean + margin)
        return dict(zip(COMPARISON_COLUMNS, (mean, *ends, self.p_value, self.p_holm, self.verdict)))

    @staticmethod
    def paired(ours: Mapping[int, float], theirs: Mapping[int, float], sign: int = 1) -> Comparison | None:
        """A two-sided t-test on the seeds that both have."""
        differences = [value - theirs[seed] for seed, value in ours.items() if seed in theirs]
        if not differences:
            return None
        estimate = Estimate.of(differences)
        if estimate.std is None:
            return Comparison(estimate, None, sign=sign)
        if estimate.std < 1e-12:
            # Scores are discrete, so a few differences can agree by chance. Only their sign is evidence.
            return Comparison(estimate, 1.0 if abs(estimate.mean) < 1e-12 else 2.0 ** (1 - estimate.count), sign=sign)
        t = abs(estimate.mean) / (estimate.std / sqrt(estimate.count))
        return Comparison(estimate, 2 * float(stdtr(estimate.count - 1, -t)), sign=sign)

    @staticmethod
    def unpaired(ours: Estimate, theirs: Estimate, sign: int = 1) -> Comparison:
        """Welch's test."""
        count, mean = min(ours.count, theirs.count), ours.mean - theirs.mean
        if ours.std is None or theirs.std is None or not (ours.std or theirs.std):
            return Comparison(Estimate(count, mean, None, None), None, sign=sign)
        a, b = ours.std**2 / ours.count, theirs.std**2 / theirs.count
        freedom = (a + b) ** 2 / (a**2 / (ours.count - 1) + b**2 / (theirs.count - 1))
        margin = float(stdtrit(freedom, 1 - LEVEL / 2)) * sqrt(a + b)
        estimate = Estimate(count, mean, sqrt(ours.std**2 + theirs.std**2), margin)
        return Comparison(estimate, 2 * float(stdtr(freedom, -abs(mean) / sqrt(a + b))), sign=sign)


def holm[Name](comparisons: Mapping[Name, Comparison]) -> dict[Name, Comparison]:
    """Correct a family, so that the chance of any false verdict in it stays under 5%."""
    tested = sorted(((c.p_value, name) for name, c in comparisons.items() if c.p_value is not None), key=itemgetter(0))
    p_values, worst = {}, 0.0
    for rank, (p_value, name) in enumerate(tested):
        worst = p_values[name] = max(worst, min(1.0, (len(tested) - rank) * p_value))
    level = LEVEL / max(sum(p_holm >= LEVEL for p_holm in p_values.values()), 1)
    return {name: replace(each, p_holm=p_values.get(name), level=level) for name, each in comparisons.items()}


@cache
def _t_to_resolve(level: float) -> np.ndarray:
    """For 2 seeds and up: by how many standard errors the true difference must lie from 0."""
    freedom = np.arange(1, _MOST_SEEDS)
    needed: np.ndarray = stdtrit(freedom, 1 - level / 2) + stdtrit(freedom, _POWER)
    return needed


@cache
def _t_of_the_interval(count: int) -> float:
    return float(stdtrit(count - 1, 1 - LEVEL / 2))
