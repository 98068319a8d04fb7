"""Each finished search as an Optuna study, in one journal file for each study. It is for Optuna's own tools."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import optuna
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import TrialState

from study.design.expansion import Slot
from study.digest import digest
from study.search.sampling import as_optuna_trial, quiet_optuna
from study.search.space import Space
from study.search.trial import Trial
from study.spec.study import Study
from study.spec.yaml_file import inline


class _AlreadyLocked(JournalFileOpenLock):
    """The study's lock covers its journal. Optuna's own is a file that a killed process leaves behind."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


def journal_path(results: Path, name: str) -> Path:
    return results / "store" / "optuna" / f"{name}.log"


@quiet_optuna()
def record_search(results: Path, study: Study, slot: Slot, trials: Sequence[Trial], top: int) -> None:
    """`top` is the last rung. A search that is in the journal already is not written again."""
    trials = sorted(trials, key=lambda trial: trial.number)
    identity = digest([(trial.fingerprint, trial.level, repr(trial.scores)) for trial in trials])
    shown = [inline(value) for name, value in slot.coordinates.items() if name not in study.space]
    name, journal = f"{' '.join(shown)} {identity[:12]}", _open_journal(results, study.name)
    directions: list[Any] = list(study.objectives.values())
    stored = optuna.create_study(storage=journal, study_name=name, directions=directions, load_if_exists=True)
    space = Space.of(study, slot)
    frozen = [as_optuna_trial(space, trial, trial.scores, _state_of(trial, top)) for trial in trials]
    stored.add_trials(list(filter(None, frozen))[len(stored.get_trials(deepcopy=False)) :])


def _state_of(trial: Trial, top: int) -> TrialState:
    if trial.scores is None:
        return TrialState.FAIL
    return TrialState.COMPLETE if trial.level == top else TrialState.PRUNED


def _open_journal(results: Path, name: str) -> JournalStorage:
    path = journal_path(results, name)

    def storage() -> JournalStorage:
        return JournalStorage(JournalFileBackend(str(path), _AlreadyLocked(str(path))))

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        file.seek(0)
        file.truncate(file.read().rfind(b"\n") + 1)  # a line that a crash cut short
    try:
        return storage()
    except (ValueError, LookupError, TypeError, AssertionError):
        # Nothing is lost: the manifests have the trials, and the store has their results.
        path.unlink()
        return storage()
