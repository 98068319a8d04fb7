"""The workers of one kind: those with a GPU, or those on cores."""

from __future__ import annotations

import time
from dataclasses import dataclass, field

from study.parcel import Parcel

_SECONDS_BETWEEN_STARTS = 5
"""Workers that are asked for together, and have room, come up within this of one another."""


@dataclass
class Assignment:
    parcel: Parcel
    heard_at: float = field(default_factory=time.monotonic)
    """When it was handed out, or last gave a result."""


@dataclass
class Pool:
    """Workers go by their trials' ids."""

    on_gpu: bool
    room: int = 0
    """How many the nodes that are up can hold."""
    wanted: int = 0
    """How many to ask for."""
    starting: set[str] = field(default_factory=set)
    idle: dict[str, float] = field(default_factory=dict)
    """With the time since which each has waited."""
    busy: dict[str, Assignment] = field(default_factory=dict)
    parked: dict[str, str] = field(default_factory=dict)
    """With the reason why torch cannot use its GPU. It keeps that GPU, so that no other worker is placed there."""
    most_open: int = 0
    failed_starts: int = 0
    """Since one last succeeded."""
    grew_at: float = field(default_factory=time.monotonic)
    """When a worker last came up."""
    has_shrunk: bool = False
    served_at: float = field(default_factory=time.monotonic)
    """When it last had a worker, or no need of one."""

    @property
    def running(self) -> int:
        return len(self.idle) + len(self.busy)

    @property
    def open(self) -> int:
        return len(self.starting) + self.running

    @property
    def available(self) -> int:
        """Workers that are idle or soon will be. One that waits for a new node, or for another job, is not counted."""
        if self.running and time.monotonic() - self.grew_at > _SECONDS_BETWEEN_STARTS:
            return len(self.idle)
        return len(self.idle) + min(len(self.starting), max(self.room - self.running, 0))

    def __contains__(self, trial: str) -> bool:
        return any(trial in group for group in (self.starting, self.idle, self.busy, self.parked))

    def remove(self, trial: str) -> Parcel | None:
        """Forget the worker, and return the parcel that it was training, if any."""
        self.starting.discard(trial)
        self.idle.pop(trial, None)
        self.parked.pop(trial, None)
        assignment = self.busy.pop(trial, None)
        return assignment.parcel if assignment else None
