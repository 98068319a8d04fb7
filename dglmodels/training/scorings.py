"""The predictions behind a stage's scores, so that they can be counted by class, or stored."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf

from torch import Tensor


@dataclass(frozen=True)
class _Scoring:
    scores: Sequence[Mapping[str, float]]
    predictions: Tensor  # [M, N, C]
    merit: float


class Scorings:
    """A stage of one's own may score every epoch, and then report the last, or the first or last of the best."""

    def __init__(self, selection_metric: str, sign: int) -> None:
        self._metric, self._sign = selection_metric, sign
        self._kept: dict[str, _Scoring] = {}

    def add(self, scores: Sequence[Mapping[str, float]], predictions: Tensor) -> None:
        merit = sum(self._sign * own.get(self._metric, 0) for own in scores)
        scoring = _Scoring([dict(own) for own in scores], predictions.detach().clone(), merit)
        best = self._kept["first best"].merit if "first best" in self._kept else -inf
        self._kept["last"] = scoring
        if merit > best:
            self._kept["first best"] = scoring
        if merit >= best:
            self._kept["last best"] = scoring

    def behind(self, reported: Mapping[str, float], member: int) -> Tensor | None:
        """The predictions [N, C] whose scores a member reports, if they were kept."""
        for scoring in self._kept.values():
            scores = scoring.scores[member]
            shared = scores.keys() & reported.keys()
            if self._metric in shared and all(scores[name] == reported[name] for name in shared):
                return scoring.predictions[member]
        return None
