"""One configuration in a search, and how far it has come."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from study.design.configuration import Configuration
from study.design.tasks import Cell


@dataclass(frozen=True)
class Scores:
    """Means over a trial's seeds."""

    objectives: list[float]
    excesses: dict[str, float]
    """How far it lies beyond each constraint: at most 0 where that is met."""

    @property
    def violation(self) -> float:
        return sum(max(excess, 0) for excess in self.excesses.values())


@dataclass(eq=False)
class Trial:
    values: dict[str, Any]
    """Of the searched parameters."""
    configuration: Configuration
    fingerprint: str
    sampler_state: Mapping[str, Any] = field(default_factory=dict)
    borrowed_from: str | None = None
    """The study that trained it, if that is another."""
    is_named: bool = False
    """Whether it is the base or in `start_from`. Those are never stopped early."""
    number: int = 0
    level: int = 0
    """The rung that it stands on."""
    cells: Sequence[Cell] = ()
    """Those of that rung."""
    has_state: bool = False
    """Whether the store may hold the state of its paused stages."""
    scores: Scores | None = None
    """On the last rung that it has finished. None before that, and if a seed failed."""
    scored_level: int = -1
    first_scores: Scores | None = None
    """What the sampler learns from."""
