"""How far a run has come, and how long it will still take."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from study.schedule.scheduler import Scheduler
from study.search.campaign import SearchCampaign
from study.search.ladder import Work


@dataclass(frozen=True)
class Forecast:
    cells: int
    seconds_left: float


def forecast(scheduler: Scheduler, searches: Sequence[SearchCampaign], seconds_left: float, workers: int) -> Forecast:
    """`seconds_left` is for the tasks that are known. Searches will ask for more."""
    unasked = sum((search.unasked_work() for search in searches), Work())
    total_left = seconds_left + unasked.core_seconds * scheduler.estimator.mean_pace() / workers
    timed = [search for search in searches if search.time.timeout and search.is_exploring]
    if timed:
        allowed = max(max(search.seconds_left() for search in timed), seconds_left)
        has_count = all(search.has_a_number_of_trials for search in timed)
        total_left = min(total_left, allowed) if has_count else allowed
    return Forecast(scheduler.tally.cells + round(unasked.cells), total_left)
