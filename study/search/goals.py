"""What a search wants, and the order in which that puts its trials."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from dglmodels.errors import did_you_mean
from study.errors import RunError
from study.search.trial import Scores, Trial
from study.spec.schema import signs
from study.spec.study import Study


class Goals:
    def __init__(self, study: Study) -> None:
        assert study.search
        self.objectives, self.constraints = study.objectives, study.search.constraints
        self._signs = signs(self.objectives)

    def allow(self, params: Mapping[str, Any]) -> bool:
        """Whether a configuration meets the constraints that can be checked without training it."""
        limits = self.constraints.items()
        return all(limit.excess(params[name]) <= 0 for name, limit in limits if params.get(name) is not None)

    def scores(self, params: Mapping[str, Any], metrics: Sequence[Mapping[str, float]]) -> Scores:
        """From each seed's metrics."""
        rows = [{**params, **each} for each in metrics]

        def mean(name: str, role: str) -> float:
            if not isinstance(rows[0].get(name), int | float):
                raise RunError(f"the {role} {name} is no metric or number of this method.{did_you_mean(name, rows[0])}")
            return fmean(row[name] for row in rows)

        # A parameter that cannot act in a trial cannot break a limit.
        limits = {name: limit for name, limit in self.constraints.items() if "." not in name or name in params}
        excesses = {name: limit.excess(mean(name, "constraint")) for name, limit in limits.items()}
        return Scores([mean(name, "objective") for name in self.objectives], excesses)

    def merits(self, scores: Scores) -> list[float]:
        """The objectives as numbers to maximise."""
        return [sign * value for sign, value in zip(self._signs, scores.objectives)]

    def ranked(self, trials: Sequence[Trial], on_first_rung: bool = False) -> list[Trial]:
        """Those with scores, the best first: by the constraints, then the objectives in their order."""
        scored = ((trial, trial.first_scores if on_first_rung else trial.scores) for trial in trials)
        keys = {trial: (-scores.violation, *self.merits(scores)) for trial, scores in scored if scores}
        return sorted(keys, key=keys.__getitem__, reverse=True)

    def best(self, trials: Sequence[Trial], count: int) -> list[Trial]:
        """With several objectives, whole Pareto fronts until there are that many."""
        ranked = self.ranked(trials)
        if len(self.objectives) == 1:
            return ranked[:count]
        points = {trial: self.merits(trial.scores) for trial in ranked if trial.scores and not trial.scores.violation}
        chosen: list[Trial] = []
        while points and len(chosen) < count:
            front = [trial for trial, point in points.items() if not is_dominated(point, list(points.values()))]
            chosen += front
            points = {trial: point for trial, point in points.items() if trial not in front}
        return chosen + [trial for trial in ranked if trial not in chosen][: max(count - len(chosen), 0)]


def is_dominated(point: Sequence[float], others: Sequence[Sequence[float]]) -> bool:
    """Whether another is at least as high in every objective, and higher in one."""
    return any(other != point and all(theirs >= ours for theirs, ours in zip(other, point)) for other in others)
