"""One search: rounds of trials, then the winner and the base on fresh seeds."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import fmean, median
from typing import Any

import optuna
from optuna.storages import JournalStorage
from optuna.trial import FrozenTrial, TrialState, create_trial

from dglmodels.errors import did_you_mean
from dglmodels.spec.params import Range
from study.design.blueprint import Blueprint
from study.design.configuration import Configuration
from study.design.expansion import Slot, space_of
from study.design.tasks import Cell
from study.digest import digest
from study.errors import RunError
from study.schedule.campaign import Rounds
from study.schedule.scheduler import Scheduler
from study.search.sampling import Space, propose
from study.spec.schema import BUDGET_KEYS, signs
from study.spec.yaml_file import inline
from study.store.manifest import Row


@dataclass
class _Trial:
    number: int
    asked: FrozenTrial
    values: dict[str, Any]
    configuration: Configuration
    cells: Sequence[Cell] = ()
    early: float | None = None
    """The first objective over the first seeds, as a number to maximise."""
    pruned: bool = False
    scores: list[float] | None = None


class SearchCampaign:
    def __init__(
        self,
        blueprint: Blueprint,
        slot: Slot,
        scheduler: Scheduler,
        journal: JournalStorage,
        on_round: Callable[[], None],
    ) -> None:
        study = blueprint.study
        assert study.search
        self._blueprint, self._slot, self._scheduler, self._on_round = blueprint, slot, scheduler, on_round
        self._search, self._seeds, self._objectives = study.search, study.seeds, study.objectives
        self._signs = signs(self._objectives)
        method = slot.configuration.method
        dimensions = {name: given for name, given in space_of(study, slot.variant).items() if method.param(name)}

        def is_whole(name: str) -> bool:
            param, given = method.param(name), dimensions[name]
            untyped = isinstance(given, Range) and isinstance(given.low, int) and isinstance(given.high, int)
            return param is not None and (param.type is int or (param.type is object and untyped))

        self._space = Space(dimensions, is_whole)
        self._trials: list[_Trial] = []
        self._rows: dict[str, Row] = {}
        self._ending: str | None = None
        self._seen: set[str] = set()
        self._stored = optuna.create_study(
            storage=journal,
            study_name=self._name(repr(dimensions)),
            directions=["maximize" if sign > 0 else "minimize" for sign in self._signs],
            load_if_exists=True,
        )

    def rows(self) -> list[Row]:
        return list(self._rows.values())

    def endings(self) -> dict[int, str]:
        return {self._slot.number: self._ending} if self._ending else {}

    def rounds(self) -> Rounds:
        search, stored = self._search, self._stored
        spent = stored.user_attrs.get("seconds", 0.0)
        while len(self._trials) < search.trials:
            started, done = time.monotonic(), stored.get_trials(deepcopy=False)
            size = min(search.batch, search.trials - len(self._trials))
            out_of_time = search.timeout is not None and spent >= search.timeout
            trials = self._ask(done, size, out_of_time)
            if not trials:
                ending = "its time was up" if out_of_time else "every configuration in the space had been tried"
                self._ending = f"{ending} after {len(self._trials)} trials"
                break
            yield from self._evaluate(trials)
            if any(self._scheduler.may_recover(cell) for trial in trials for cell in trial.cells):
                return  # Optuna must not learn from a fault of the machine; the next run takes up this round
            if new := [trial for trial in trials if trial.number >= len(done)]:
                stored.add_trials(map(_finished, new))
                spent += time.monotonic() - max(started, self._scheduler.working_since)
                stored.set_user_attr("seconds", spent)
        yield from self._confirm()

    def _ask(self, done: Sequence[FrozenTrial], size: int, stored_only: bool) -> list[_Trial]:
        """A whole round comes from the storage. Otherwise it is asked, which repeats any part that was stored."""
        first = len(self._trials)
        asked = done[first : first + size]
        if len(asked) == size or stored_only:
            for trial in asked:
                self._is_new(trial.params)
        else:
            proposals = propose(self._search, self._space, list(self._objectives.values()), done[:first], self._is_new)
            asked = [*asked, *list(islice(proposals, size))[len(asked) :]]
        values = [self._space.values(trial.params) for trial in asked]
        trials = [_Trial(first + i, trial, v, self._resolve(v)) for i, (trial, v) in enumerate(zip(asked, values))]
        self._trials += trials
        return trials

    def _is_new(self, params: Mapping[str, Any]) -> bool:
        configuration = self._resolve(self._space.values(params))
        if configuration.problems or (fingerprint := self._blueprint.fingerprint(configuration)) in self._seen:
            return False
        self._seen.add(fingerprint)
        return True

    def _evaluate(self, trials: Sequence[_Trial]) -> Rounds:
        going_on = trials
        if after := self._search.prune_after:
            yield self._cells_of(trials, self._seeds[:after])
            for trial in trials:
                scores = self._scores(trial)
                trial.early = self._signs[0] * scores[0] if scores else None
                # Only trials up to this one count, so raising `trials` changes no earlier decision.
                earlier = [other.early for other in self._trials[: trial.number + 1] if other.early is not None]
                trial.pruned = trial.early is not None and len(earlier) >= 4 and trial.early < median(earlier)
            self._cells_of([trial for trial in trials if trial.pruned], self._seeds[:after])
            going_on = [trial for trial in trials if trial.early is not None and not trial.pruned]
        yield self._cells_of(going_on, self._seeds)
        for trial in trials:
            trial.scores = self._scores(trial)

    def _cells_of(self, trials: Sequence[_Trial], seeds: Sequence[int]) -> list[Cell]:
        for trial in trials:
            fields = {"role": "trial", "trial": trial.number, "pruned": trial.pruned, "suggested": trial.values}
            trial.cells = self._add_row(trial.configuration, seeds, **fields)
        self._on_round()
        return [cell for trial in trials for cell in trial.cells]

    def _add_row(self, configuration: Configuration, seeds: Sequence[int], **fields: Any) -> list[Cell]:
        """It replaces an earlier row of the same trial."""
        cells = self._blueprint.cells(configuration, seeds, analyses=fields["role"] != "trial")
        row = self._blueprint.row(self._slot, configuration, cells, **fields)
        self._rows[row.id] = row
        return cells

    def _scores(self, trial: _Trial) -> list[float] | None:
        """Each objective's mean over the seeds; None if any seed failed."""
        found = [self._scheduler.metrics(cell) for cell in trial.cells]
        if None in found:
            return None
        rows = [trial.configuration.params | metrics for metrics in found if metrics is not None]
        for name in self._objectives:
            if not isinstance(rows[0].get(name), int | float):
                raise RunError(
                    f"the objective {name} is no metric or number of this method.{did_you_mean(name, rows[0])}"
                )
        return [fmean(row[name] for row in rows) for name in self._objectives]

    def _confirm(self) -> Rounds:
        complete = [trial for trial in self._trials if trial.scores and not trial.pruned]
        if not complete:
            if not self._trials:
                raise RunError("no configuration in the search space is possible")
            return
        winner = max(complete, key=lambda trial: [sign * score for sign, score in zip(self._signs, trial.scores or ())])
        slot, seeds = self._slot, self._blueprint.study.fresh_seeds
        reference = f"{slot.number}/base" if slot.reference is None else f"{slot.reference}/winner"
        fields = {"role": "winner", "trial": winner.number, "reference": reference, "suggested": winner.values}
        cells = self._add_row(slot.configuration, seeds, role="base")
        cells += self._add_row(winner.configuration, seeds, **fields)
        self._on_round()
        yield cells

    def _resolve(self, values: Mapping[str, Any]) -> Configuration:
        return self._blueprint.resolver.resolve({**self._slot.settings, **values})

    def _name(self, space: str) -> str:
        """It changes with all that steers the search, and not with `trials`, `timeout` or `confirm_seeds`."""
        slot, blueprint = self._slot, self._blueprint
        steering = self._search.model_dump(exclude={*BUDGET_KEYS, "space", "objectives"})
        code = [blueprint.fingerprint(configuration) for configuration in blueprint.reachable([slot])]
        given = {name: value for name, value in slot.settings.items() if name != "dataset"}
        identity = digest(code, given, space, steering, self._seeds, list(self._objectives.items()))
        shown = [inline(value) for name, value in slot.coordinates.items() if name not in blueprint.study.space]
        return f"{' '.join(shown)} {identity[:12]}"


def _finished(trial: _Trial) -> FrozenTrial:
    state = TrialState.COMPLETE if trial.scores else TrialState.FAIL
    if trial.pruned:
        state = TrialState.PRUNED
    return create_trial(
        state=state,
        values=trial.scores,
        params=trial.asked.params,
        distributions=trial.asked.distributions,
        system_attrs=trial.asked.system_attrs,
        intermediate_values={0: trial.scores[0]} if trial.pruned and trial.scores else {},
    )
