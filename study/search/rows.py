"""A search's rows in the manifest."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from study.design.blueprint import Blueprint
from study.design.configuration import Configuration
from study.design.dead_ends import dead_ends, numeric_ends
from study.design.expansion import Slot, corners
from study.design.tasks import Cell
from study.search.goals import Goals
from study.search.ladder import Ladder
from study.search.trial import Trial
from study.store.manifest import Row


class SearchRows:
    def __init__(
        self, blueprint: Blueprint, slot: Slot, ladder: Ladder, goals: Goals, on_change: Callable[[], None]
    ) -> None:
        self.by_id: dict[str, Row] = {}
        self._blueprint, self._slot, self._ladder, self._goals = blueprint, slot, ladder, goals
        self._on_change = on_change

    def show(self, trials: Sequence[Trial]) -> None:
        """Each replaces its earlier row."""
        for trial in trials:
            self._add(
                trial.configuration,
                trial.cells,
                role="trial",
                trial=trial.number,
                suggested=trial.values,
                pruned=trial.level < self._ladder.top,
                is_paused=self._ladder.rungs[trial.level].is_paused,
                breaks_a_constraint=bool(trial.scores and trial.scores.violation),
                first_score=trial.first_scores and trial.first_scores.objectives[0],
                borrowed_from=trial.borrowed_from,
                sampler_state=trial.sampler_state,
                rung_keys=self._rung_keys(trial),
            )

    def crown(self, winner: Trial) -> list[Cell]:
        """Adds the winner and the base on the fresh seeds, and returns their cells."""
        blueprint, slot = self._blueprint, self._slot
        base_cells = blueprint.cells(slot.configuration, blueprint.study.fresh_seeds)
        winner_cells = blueprint.cells(winner.configuration, blueprint.study.fresh_seeds)
        ends, settings = numeric_ends(corners(blueprint.study, slot.variant)), {**slot.settings, **winner.values}
        self._add(slot.configuration, base_cells, role="base")
        self._add(
            winner.configuration,
            winner_cells,
            role="winner",
            trial=winner.number,
            suggested=winner.values,
            reference=f"{slot.number}/base" if slot.reference is None else f"{slot.reference}/winner",
            dead_ends=dead_ends(blueprint.resolver, settings, winner.configuration, ends, self._goals.allow),
        )
        return [*base_cells, *winner_cells]

    def _rung_keys(self, trial: Trial) -> list[str]:
        """Only a paused rung has results of its own. Its tasks' checkpoints lie under the keys of the whole ones."""
        first = self._ladder.rungs[0]
        if not first.is_paused or trial.borrowed_from:
            return []
        if trial.level == 0:
            return [task.pause.whole_key for cell in trial.cells for task in cell.tasks if task.pause]
        return [key for cell in self._ladder.cells(trial.configuration, first) for key in cell.keys.values()]

    def _add(self, configuration: Configuration, cells: Sequence[Cell], **fields: Any) -> None:
        row = self._blueprint.row(self._slot, configuration, cells, **fields)
        self.by_id[row.id] = row
        self._on_change()
