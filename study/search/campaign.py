"""One search: rounds of trials on the first rung, the best of them up the others, then fresh seeds for the winner."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count, islice
from statistics import median
from typing import Any

from study.design.blueprint import Blueprint
from study.design.expansion import Slot
from study.design.tasks import Cell
from study.schedule.campaign import Rounds
from study.schedule.scheduler import Scheduler
from study.search.goals import Goals
from study.search.ladder import Ladder, Work
from study.search.rows import SearchRows
from study.search.space import Space
from study.search.start import Start, new_trial
from study.search.timeout import TimeBudget
from study.search.trial import Trial
from study.store.manifest import Leader, Row

_FEWEST_FOR_A_MEDIAN = 4


class _MachineFault(Exception):
    """The search must not learn from it. The next run takes up the same trials."""


class SearchCampaign:
    def __init__(
        self,
        blueprint: Blueprint,
        slot: Slot,
        scheduler: Scheduler,
        start: Start,
        batch: int,
        on_round: Callable[[], None],
    ) -> None:
        study = blueprint.study
        assert study.search
        self.slot, self.batch = slot, batch
        self.ending = start.ending
        """Why it stopped before its last trial."""
        self._blueprint, self._scheduler = blueprint, scheduler
        self._study, self._search = study, study.search
        self._space, self._goals = Space.of(study, slot), Goals(study)
        self._ladder = Ladder(blueprint, slot, scheduler.estimator.core_seconds)
        self.time = TimeBudget(study.search.timeout, start.seconds, self._ladder)
        self._trials, self._borrowed = start.trials, start.borrowed
        self._named = sum(trial.is_named for trial in self._trials)
        for number, trial in enumerate([*self._trials[: self._named], *self._borrowed, *self._trials[self._named :]]):
            trial.number = number
        self._places = {trial.fingerprint: -1 for trial in self._borrowed}
        self._places |= {trial.fingerprint: place for place, trial in enumerate(self._trials)}
        self._judged = 0
        """The sampler may learn from so many of the trials."""
        self._level = 0
        self._rows = SearchRows(blueprint, slot, self._ladder, self._goals, on_round)
        self._waited_until = time.monotonic()

    def rows(self) -> list[Row]:
        return list(self._rows.by_id.values())

    def leader(self) -> Leader | None:
        """The best trial so far, of those that have come furthest."""
        allowed = [trial for trial in self._all if trial.scores and not trial.scores.violation]
        level = max((trial.scored_level for trial in allowed if not trial.borrowed_from), default=0)
        for trial in self._goals.ranked([trial for trial in allowed if trial.scored_level >= level]):
            assert trial.scores
            is_final = trial.scored_level == self._ladder.top
            return Leader(trial=trial.number, score=trial.scores.objectives[0], is_final=is_final)
        return None

    @property
    def is_exploring(self) -> bool:
        return self._level == 0 and not self.ending

    @property
    def has_a_number_of_trials(self) -> bool:
        return self._search.trials is not None

    def seconds_left(self) -> float:
        """Of its timeout."""
        waited = time.monotonic() - max(self._waited_until, self._scheduler.working_since)
        return (self.time.timeout or 0) - self.time.spent - waited

    def unasked_work(self) -> Work:
        """About what it will still ask for."""
        if self._level > self._ladder.top:
            return Work()
        asked = len(self._trials)
        trials = max(self._search.trials or 0, asked) if self.is_exploring else asked
        return self._ladder.step(0) * (trials - asked) + self._ladder.work_from(self._level + 1, trials)

    def rounds(self) -> Rounds:
        try:
            yield from self._explore()
            if self._search.halves:
                yield from self._climb()
        except _MachineFault:
            self._level = self._ladder.top + 1
            return
        yield from self._confirm()

    @property
    def _all(self) -> list[Trial]:
        return [*self._borrowed, *self._trials]

    def _explore(self) -> Rounds:
        """A round is asked for while the one before still trains, so that a slow trial leaves no worker idle."""
        self._begin(self._borrowed, self._ladder.top)
        for turn, first in enumerate(range(0, len(self._trials), self.batch)):
            self._begin(self._trials[first : first + self.batch], 0, turn)
        yield from self._finish(self._borrowed)
        self._note_first_scores(self._borrowed)
        for turn in count():
            if (unfinished := self._search.unfinished_rounds) is not None:
                yield from self._judge_up_to((turn - unfinished) * self.batch)
            end = (turn + 1) * self.batch
            self._fill_round(turn, min(end, self._study.most_trials))
            if len(self._trials) < end:
                break
        yield from self._judge_up_to(len(self._trials))

    def _fill_round(self, turn: int, end: int) -> None:
        asked = len(self._trials)
        if asked >= end or self.ending:
            return
        if turn and self.time.is_up(asked, asked - self._judged):
            self.ending = f"its time was up after {asked} trials"
            return
        # A round that an earlier run had begun is asked from its start, and gives the same trials first.
        proposals = self._proposals(max(turn * self.batch, self._named))
        new = list(islice((trial for trial in proposals if trial.fingerprint not in self._places), end - asked))
        for trial in new:
            trial.number, self._places[trial.fingerprint] = len(self._all), len(self._trials)
            self._trials.append(trial)
        self._begin(new, 0, turn)
        if len(self._trials) < end:
            self.ending = f"every configuration in the space had been tried after {len(self._trials)} trials"

    def _proposals(self, first: int) -> Iterator[Trial]:
        from study.search.sampling import Sampler  # Optuna takes long to import

        proposed: set[str] = set()

        def if_new(values: Mapping[str, Any]) -> Trial | None:
            trial = new_trial(self._blueprint, self.slot, values)
            is_known = self._places.get(trial.fingerprint, first) < first or trial.fingerprint in proposed
            if is_known or trial.configuration.problems or not self._goals.allow(trial.configuration.params):
                return None
            proposed.add(trial.fingerprint)
            return trial

        sampler = Sampler(self._search, self._space, self._goals, self.batch, first - self._named)
        sampler.learn([*self._borrowed, *self._trials[: self._judged]], self._trials[self._judged : first])
        return sampler.propose(if_new)

    def _judge_up_to(self, end: int) -> Rounds:
        while self._judged < end:
            trials = self._trials[self._judged : self._judged + self.batch]
            yield from self._finish(trials, is_round=True)
            if self._search.prune_after:
                yield from self._prune_by_median(trials)
            else:
                self._note_first_scores(trials)
            self._judged += len(trials)
            # With a timeout alone, the number that will go on is a guess. A state that is missed is trained again.
            most = self._ladder.reaching(1, self._search.trials or 2 * len(self._trials))
            self._drop_states([trial for trial in self._trials[: self._judged] if trial.has_state], most)

    def _prune_by_median(self, trials: Sequence[Trial]) -> Rounds:
        """Only the trials up to each one count, so raising `trials` changes no earlier decision."""
        self._note_first_scores(trials)
        earlier = [each.first_scores for each in self._trials[: self._judged] if each.first_scores]
        merits, going_on = [self._goals.merits(scores)[0] for scores in earlier], []
        for trial in trials:
            if trial.scores:
                merits.append(self._goals.merits(trial.scores)[0])
                if trial.is_named or len(merits) < _FEWEST_FOR_A_MEDIAN or merits[-1] >= median(merits):
                    going_on.append(trial)
        self._begin(going_on, 1)
        yield from self._finish(going_on)

    def _climb(self) -> Rounds:
        going_on = self._trials
        for level in range(1, self._ladder.top + 1):
            self._level = level
            best = self._drop_states(going_on, self._ladder.reaching(level, len(self._trials)))
            going_on = sorted(best, key=lambda trial: trial.number)
            self._begin(going_on, level)
            yield from self._finish(going_on)

    def _drop_states(self, trials: Sequence[Trial], count: int) -> set[Trial]:
        """Of all but the best `count` and the named trials, which are returned."""
        best = {*self._goals.best(trials, count), *(trial for trial in trials if trial.is_named and trial.scores)}
        paused = {trial: _whole_keys(trial) for trial in trials if trial.has_state}
        wanted = {key for trial in best & paused.keys() for key in paused[trial]}
        for trial in paused.keys() - best:
            trial.has_state = False
            for key in paused[trial] - wanted:
                self._scheduler.store.drop_checkpoint(key)
        return best

    def _confirm(self) -> Rounds:
        from study.search.journal import record_search

        self._level = self._ladder.top + 1
        record_search(self._scheduler.store.results, self._study, self.slot, self._all, self._ladder.top)
        finalists = [trial for trial in self._all if trial.level == self._ladder.top]
        winner = next(iter(self._goals.ranked(finalists)), None)
        if winner and winner.scores and not winner.scores.violation:
            yield from self._wait_for(self._rows.crown(winner))

    def _begin(self, trials: Sequence[Trial], level: int, turn: int = 0) -> None:
        rung = self._ladder.rungs[level]
        for trial in trials:
            trial.level, trial.cells = level, self._ladder.cells(trial.configuration, rung)
            trial.has_state = rung.is_paused
            self._scheduler.request(trial.cells, turn)
        self._rows.show(trials)

    def _finish(self, trials: Sequence[Trial], is_round: bool = False) -> Rounds:
        """Wait for their rung, and score them."""
        cells = [cell for trial in trials for cell in trial.cells]
        yield from self._wait_for(cells, len(trials) if is_round else 0)
        if any(map(self._scheduler.may_recover, cells)):
            raise _MachineFault
        for trial in trials:
            metrics = [found for cell in trial.cells if (found := self._scheduler.metrics(cell)) is not None]
            has_failed = len(metrics) < len(trial.cells)
            trial.scores = None if has_failed else self._goals.scores(trial.configuration.params, metrics)
            trial.scored_level = trial.level
        self._rows.show(trials)

    def _wait_for(self, cells: Sequence[Cell], trials: int = 0) -> Rounds:
        yield cells
        now = time.monotonic()
        if any(map(self._scheduler.has_run, cells)):
            self.time.spend(now - max(self._waited_until, self._scheduler.working_since), trials)
        self._waited_until = now

    def _note_first_scores(self, trials: Sequence[Trial]) -> None:
        for trial in trials:
            trial.first_scores = trial.scores
        self._rows.show(trials)


def _whole_keys(trial: Trial) -> set[str]:
    return {task.pause.whole_key for cell in trial.cells for task in cell.tasks if task.pause}
