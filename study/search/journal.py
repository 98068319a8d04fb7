"""Optuna's storage: one journal file for each study. Only finished trials are written, so none is ever left running."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import optuna
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock


class _AlreadyLocked(JournalFileOpenLock):
    """The study's lock covers its journal. Optuna's own is a file that a killed process leaves behind."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


def journal_path(results: Path, name: str) -> Path:
    return results / "store" / "optuna" / f"{name}.log"


class Journal:
    def __init__(self, path: Path | None) -> None:
        """Without a path, nothing is kept."""
        self._storage = _open(path) if path else None

    def study(self, name: str, directions: Sequence[Any]) -> optuna.Study:
        return optuna.create_study(
            storage=self._storage, study_name=name, directions=list(directions), load_if_exists=True
        )


def _open(path: Path) -> JournalStorage:
    def storage() -> JournalStorage:
        return JournalStorage(JournalFileBackend(str(path), _AlreadyLocked(str(path))))

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        file.seek(0)
        file.truncate(file.read().rfind(b"\n") + 1)  # a line that a crash cut short
    try:
        return storage()
    except (ValueError, LookupError, TypeError, AssertionError):
        # Nothing is lost: the search asks the same questions again, and the store has the answers.
        path.unlink()
        return storage()
