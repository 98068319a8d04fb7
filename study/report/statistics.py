"""Intervals and paired tests over seeds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import sqrt
from statistics import fmean

from scipy.special import stdtr, stdtrit

LEVEL = 0.05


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
        return Estimate(count, mean, std, float(stdtrit(count - 1, 1 - LEVEL / 2)) * std / sqrt(count))


@dataclass(frozen=True)
class Comparison:
    difference: Estimate
    p_value: float | None
    p_holm: float | None = None
    sign: int = 1
    """-1 where a lower score is better."""

    @property
    def verdict(self) -> str:
        if self.p_holm is not None and self.p_holm < LEVEL:
            return "better" if self.sign * self.difference.mean > 0 else "worse"
        seeds = self.difference.count
        return "not resolved at 1 seed" if seeds == 1 else f"not resolved at {seeds} seeds"

    @staticmethod
    def paired(ours: Mapping[int, float], theirs: Mapping[int, float]) -> Comparison | None:
        """A two-sided t-test on the seeds that both have."""
        differences = [value - theirs[seed] for seed, value in ours.items() if seed in theirs]
        if not differences:
            return None
        estimate = Estimate.of(differences)
        if estimate.std is None:
            return Comparison(estimate, None)
        if estimate.std < 1e-12:
            # Scores are discrete, so a few differences can agree by chance. Only their sign is evidence.
            return Comparison(estimate, 1.0 if abs(estimate.mean) < 1e-12 else 2.0 ** (1 - estimate.count))
        t = abs(estimate.mean) / (estimate.std / sqrt(estimate.count))
        return Comparison(estimate, 2 * float(stdtr(estimate.count - 1, -t)))


def holm(comparisons: Mapping[str, Comparison]) -> dict[str, Comparison]:
    """Correct a family, so that the chance of any false verdict in it stays under 5%."""
    tested = sorted((c.p_value, name) for name, c in comparisons.items() if c.p_value is not None)
    corrected, worst = dict(comparisons), 0.0
    for rank, (p_value, name) in enumerate(tested):
        worst = max(worst, min(1.0, (len(tested) - rank) * p_value))
        corrected[name] = replace(comparisons[name], p_holm=worst)
    return corrected
