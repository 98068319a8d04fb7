"""Asking Optuna for a round of new, possible configurations. A round depends only on the earlier rounds."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

import optuna
from optuna import samplers
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial, TrialState

from dglmodels.spec.params import Range
from study.spec.schema import Search
from study.spec.yaml_file import inline

_GUIDED_TRIES = 4
_RANDOM_TRIES = 1000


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


class Space:
    def __init__(self, dimensions: Mapping[str, Range | Sequence[Any]], whole: Callable[[str], bool]) -> None:
        self._dimensions = dimensions
        self.distributions = {name: _distribution(given, whole(name)) for name, given in dimensions.items()}

    def values(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """A trial's parameters as a study file would give them."""
        values = {}
        for name, given in self._dimensions.items():
            if not isinstance(given, Range):
                values[name] = next(choice for choice in given if storable(choice) == params[name])
            elif isinstance(params[name], float):
                # Four digits are plenty, and make a winner that people can read and type.
                rounded = float(f"{params[name]:.{12 if given.step else 4}g}")
                values[name] = rounded if given.low <= rounded <= given.high else params[name]
            else:
                values[name] = params[name]
        return values


def storable(choice: Any) -> Any:
    return inline(choice) if isinstance(choice, list | dict) else choice


def _distribution(given: Range | Sequence[Any], whole: bool) -> BaseDistribution:
    if not isinstance(given, Range):
        return CategoricalDistribution([storable(choice) for choice in given])
    if whole:
        return IntDistribution(int(given.low), int(given.high), given.log, int(given.step or 1))
    return FloatDistribution(given.low, given.high, given.log, given.step)


def propose(
    search: Search,
    space: Space,
    directions: Sequence[Any],
    history: Sequence[FrozenTrial],
    is_new: Callable[[Mapping[str, Any]], bool],
) -> Iterator[FrozenTrial]:
    """Trials for the round after `history`, one by one, until no new configuration can be found.

    A point that `is_new` refuses costs no trial. It is marked failed in a scratch study, where samplers ignore it.
    """
    seed = (search.seed * 100_003 + len(history)) % 2**32
    scratch = optuna.create_study(directions=list(directions), sampler=_sampler(search, seed, len(history)))
    scratch.add_trials(history)
    fallback = optuna.create_study(sampler=samplers.RandomSampler(seed))
    while True:
        for attempt in range(_GUIDED_TRIES + _RANDOM_TRIES):
            source = scratch if attempt < _GUIDED_TRIES else fallback
            trial = source.ask(space.distributions)
            if is_new(trial.params):
                break
            source.tell(trial, state=TrialState.FAIL)
        else:
            return
        if source is fallback:
            scratch.enqueue_trial(trial.params)
            trial = scratch.ask(space.distributions)
        yield scratch.get_trials(deepcopy=False)[trial.number]


class _ContinuedQMC(samplers.QMCSampler):
    """Optuna keeps its place in the sequence in the study, and each round has a new one."""

    def __init__(self, seed: int, first: int) -> None:
        super().__init__(seed=seed, scramble=True, warn_independent_sampling=False)
        self._places = count(first)

    def _find_sample_id(self, *args: Any, **kwargs: Any) -> int:
        return next(self._places)


def _sampler(search: Search, seed: int, finished: int) -> samplers.BaseSampler:
    builders: dict[str, Callable[[], samplers.BaseSampler]] = {
        "tpe": lambda: samplers.TPESampler(seed=seed, n_startup_trials=min(10, max(search.batch, 4))),
        "random": lambda: samplers.RandomSampler(seed),
        "qmc": lambda: _ContinuedQMC(search.seed, finished),
        "cmaes": lambda: samplers.CmaEsSampler(
            seed=seed, popsize=max(search.batch, 4), warn_independent_sampling=False
        ),
        "gp": lambda: samplers.GPSampler(seed=seed),
        "nsga2": lambda: samplers.NSGAIISampler(seed=seed, population_size=max(search.batch, 2)),
    }
    return builders[search.sampler]()
