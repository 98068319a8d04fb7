"""Optuna's storage: one journal file for each study. Only finished trials are written, so none is ever left running."""

from __future__ import annotations

from pathlib import Path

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


def open_journal(results: Path, name: str) -> JournalStorage:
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
        # Nothing is lost: the search asks the same questions again, and the store has the answers.
        path.unlink()
        return storage()
