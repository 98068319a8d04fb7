"""Asking Optuna for a round of new, possible configurations. A round depends only on what its sampler has learnt."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

import optuna
from optuna import samplers
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState, create_trial

from dglmodels.spec.params import Range
from study.search.goals import Goals
from study.search.space import Space, storable
from study.search.trial import Scores, Trial
from study.spec.schema import BLIND_SAMPLERS, GENERATIONAL_SAMPLERS, Search

_GUIDED_TRIES = 4
_RANDOM_TRIES = 1000
_RANDOM_TRIALS_BEFORE_TPE = 8
# So that asking for a trial takes no longer as a search grows.
_BEST_REMEMBERED, _LATEST_REMEMBERED = 30, 100


@contextmanager
def quiet_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            warnings.simplefilter("ignore", FutureWarning)
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def distributions_of(space: Space) -> dict[str, BaseDistribution]:
    return {name: _distribution(given, name in space.whole_numbers) for name, given in space.dimensions.items()}


def as_optuna_trial(space: Space, trial: Trial, scores: Scores | None, state: TrialState) -> FrozenTrial | None:
    """None if it lies outside the space, as a base may."""
    values = space.locate(trial.configuration.params, trial.values)
    if values is None:
        return None
    return create_trial(
        state=state,
        values=scores.objectives if scores else None,
        constraints=scores.excesses if scores else None,
        params={name: storable(value) for name, value in values.items()},
        distributions=distributions_of(space),
        system_attrs=dict(trial.sampler_state),
        user_attrs={"trial": trial.number},
    )


class Sampler:
    """For one round, which follows `sampled` earlier proposals."""

    def __init__(self, search: Search, space: Space, goals: Goals, batch: int, sampled: int) -> None:
        self._space, self._distributions = space, distributions_of(space)
        self._sampler, self._goals = search.sampler, goals
        seed = (search.seed * 100_003 + sampled) % 2**32
        with quiet_optuna():
            guided = _optuna_sampler(search, batch, seed, sampled)
            self._guided = optuna.create_study(directions=list(goals.objectives.values()), sampler=guided)  # type: ignore[arg-type]
            self._random = optuna.create_study(sampler=samplers.RandomSampler(seed))

    def learn(self, judged: Sequence[Trial], unfinished: Sequence[Trial]) -> None:
        """It keeps away from the unfinished trials."""
        if self._sampler in BLIND_SAMPLERS:  # one trial shows them the space
            judged, unfinished = judged[-1:], unfinished[-1:]
        elif self._sampler not in GENERATIONAL_SAMPLERS:
            best = set(self._goals.ranked(judged, on_first_rung=True)[:_BEST_REMEMBERED])
            judged = [
                *(trial for trial in judged[:-_LATEST_REMEMBERED] if trial in best),
                *judged[-_LATEST_REMEMBERED:],
            ]
        told = [(trial, trial.first_scores, TrialState.COMPLETE) for trial in judged if trial.first_scores]
        with quiet_optuna():
            for trial, scores, state in [*told, *((trial, None, TrialState.RUNNING) for trial in unfinished)]:
                if frozen := as_optuna_trial(self._space, trial, scores, state):
                    self._guided.add_trial(frozen)

    def propose(self, if_new: Callable[[Mapping[str, Any]], Trial | None]) -> Iterator[Trial]:
        """Trials, one by one, until no new configuration can be found. A point that `if_new` refuses costs none."""
        while trial := self._next(if_new):
            yield trial

    @quiet_optuna()
    def _next(self, if_new: Callable[[Mapping[str, Any]], Trial | None]) -> Trial | None:
        for attempt in range(_GUIDED_TRIES + _RANDOM_TRIES):
            source = self._guided if attempt < _GUIDED_TRIES else self._random
            asked = source.ask(self._distributions)
            if trial := if_new(self._space.values(asked.params)):
                break
            source.tell(asked, state=TrialState.FAIL)  # samplers ignore those
        else:
            return None
        if source is self._random:
            self._guided.enqueue_trial(asked.params)
            asked = self._guided.ask(self._distributions)
        if self._sampler in GENERATIONAL_SAMPLERS:
            trial.sampler_state = self._guided.get_trials(deepcopy=False)[asked.number].system_attrs
        return trial


def _distribution(given: Range | Sequence[Any], whole: bool) -> BaseDistribution:
    if not isinstance(given, Range):
        return CategoricalDistribution([storable(choice) for choice in given])
    if whole:
        return IntDistribution(int(given.low), int(given.high), given.log, int(given.step or 1))
    return FloatDistribution(given.low, given.high, given.log, given.step)


class _ContinuedQMC(samplers.QMCSampler):
    """Optuna keeps its place in the sequence in the study, and each round has a new one."""

    def __init__(self, seed: int, first: int) -> None:
        super().__init__(seed=seed, scramble=True, warn_independent_sampling=False)
        self._places = count(first)

    def _find_sample_id(self, *args: Any, **kwargs: Any) -> int:
        return next(self._places)


def _optuna_sampler(search: Search, batch: int, seed: int, sampled: int) -> samplers.BaseSampler:
    builders: dict[str, Callable[[], samplers.BaseSampler]] = {
        "tpe": lambda: samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS_BEFORE_TPE),
        "random": lambda: samplers.RandomSampler(seed),
        "qmc": lambda: _ContinuedQMC(search.seed, sampled),
        "cmaes": lambda: samplers.CmaEsSampler(seed=seed, popsize=max(batch, 4), warn_independent_sampling=False),
        "gp": lambda: samplers.GPSampler(seed=seed),
        "nsga2": lambda: samplers.NSGAIISampler(seed=seed, population_size=max(batch, 2)),
    }
    return builders[search.sampler]()
