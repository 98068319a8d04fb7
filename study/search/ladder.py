"""Successive halving: the rungs that a trial climbs, how many trials reach each, and what that costs."""

from __future__ import annotations

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from math import ceil
from statistics import fmean

from study.design.blueprint import Blueprint
from study.design.configuration import Configuration
from study.design.expansion import Slot
from study.design.tasks import Cell
from study.parcel import PlannedTask, stage_of

REDUCTION = 4
"""One in so many trials goes on to the next rung."""
_FEWEST_PROMOTED = 3


@dataclass(frozen=True)
class Rung:
    seeds: int
    is_paused: bool = False


@dataclass(frozen=True)
class Work:
    cells: float = 0
    core_seconds: float = 0

    def __add__(self, other: Work) -> Work:
        return Work(self.cells + other.cells, self.core_seconds + other.core_seconds)

    def __mul__(self, times: float) -> Work:
        return Work(self.cells * times, self.core_seconds * times)


class Ladder:
    def __init__(self, blueprint: Blueprint, slot: Slot, core_seconds: Callable[[PlannedTask], float]) -> None:
        study = blueprint.study
        assert study.search
        self._blueprint, self._seeds, self._search = blueprint, study.seeds, study.search
        reachable = blueprint.reachable([slot])
        self._searched_stages = _stages_that_differ([blueprint.maker.cell(each, 0) for each in reachable])
        # Such as a latency. The validation scores and the parameters need no analysis.
        names = [*study.objectives, *study.search.constraints]
        self._needs_analyses = any("." not in name and not name.startswith("val_") for name in names)

        def cost(rung: Rung, is_kept: Callable[[PlannedTask], bool] = lambda task: True) -> float:
            cells = [self.cells(configuration, rung)[0] for configuration in reachable]
            tasks = [[task for task in cell.tasks if task.stage in self._searched_stages] for cell in cells]
            return fmean(sum(map(core_seconds, filter(is_kept, own))) for own in tasks)

        paused = Rung(1, is_paused=True)
        self._whole_cost, self._paused_cost = cost(Rung(1)), cost(paused)
        self._resumed_cost = cost(paused, lambda task: task.keeps_state)
        self.rungs = self._rungs(can_pause=self._resumed_cost > 0)
        self.top = len(self.rungs) - 1

    def cells(self, configuration: Configuration, rung: Rung) -> list[Cell]:
        """A stage that all trials share is never paused."""
        pauses = {
            stage.name: max(round(stage.first_rung * configuration.params.get(stage.epochs, 0)), 1)
            for stage in configuration.stages
            if rung.is_paused and stage.epochs and stage.name in self._searched_stages
        }
        return self._blueprint.cells(configuration, self._seeds[: rung.seeds], self._needs_analyses, pauses)

    def reaching(self, level: int, trials: int) -> int:
        """How many of a search's trials reach a rung. `prune_after` sets no number, so there it is the most."""
        if not self._search.halves:
            return trials
        return min(max(ceil(trials / REDUCTION**level), _FEWEST_PROMOTED), trials)

    def step(self, level: int) -> Work:
        """Of one trial, from the rung below to this one."""
        rung, below = self.rungs[level], self.rungs[level - 1] if level else Rung(0)
        if rung.is_paused:
            return Work(1, self._paused_cost)
        if below.is_paused:
            return Work(1, self._whole_cost - self._resumed_cost)
        return Work(1, self._whole_cost) * (rung.seeds - below.seeds)

    def work_from(self, level: int, trials: int) -> Work:
        """Of a search of so many trials, from this rung on, with the fresh seeds of its winner and its base."""
        work = Work(1, self._whole_cost) * (2 * len(self._blueprint.study.fresh_seeds))
        for higher in range(level, len(self.rungs)):
            with_the_base = min(self.reaching(higher, trials) + 1, trials)
            work += self.step(higher) * with_the_base
        return work

    def trials_within(self, core_seconds: float, most: int) -> int:
        return bisect(range(most), core_seconds, key=lambda trials: self.work_from(0, trials).core_seconds)

    def in_whole_cells(self, work: Work) -> float:
        return work.core_seconds / self._whole_cost if self._whole_cost else work.cells

    def _rungs(self, can_pause: bool) -> list[Rung]:
        seeds = len(self._seeds)
        if self._search.prune_after:
            return [Rung(self._search.prune_after), Rung(seeds)]
        if not self._search.halves:
            return [Rung(seeds)]
        rungs, count = [Rung(1, is_paused=True)] if can_pause else [], 1
        while 2 * count <= seeds:
            rungs.append(Rung(count))
            count *= REDUCTION
        return [*rungs, Rung(seeds)]


def _stages_that_differ(cells: list[Cell]) -> set[str]:
    keys = defaultdict(set)
    for cell in cells:
        for name, key in cell.keys.items():
            keys[name].add(key)
    return {stage_of(name) for name in keys if len(keys[name]) > 1 or not all(name in cell.keys for cell in cells)}
