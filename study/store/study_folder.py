"""A study's folder: its revisions, its lock and the state of its run."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dglmodels.errors import did_you_mean
from dglmodels.files import write_atomically
from study.errors import StudyError
from study.store.manifest import Manifest
from study.store.sealed import read_sealed, write_sealed


class StudyFolder:
    def __init__(self, results: Path, name: str) -> None:
        self.name = name
        self.path = results / name
        self._revisions = self.path / "revisions"
        self._lock = self._revisions / "run.lock"

    @staticmethod
    def begun_in(results: Path) -> list[StudyFolder]:
        """Also those whose first run has not yet saved a revision."""
        return [StudyFolder(results, path.parent.name) for path in sorted(results.glob("*/revisions"))]

    @staticmethod
    def all_in(results: Path) -> list[StudyFolder]:
        return [folder for folder in StudyFolder.begun_in(results) if folder.revisions()]

    @staticmethod
    def existing(results: Path, name: str) -> StudyFolder:
        """By the study's name, or by that of its file."""
        known = {folder.name: folder for folder in StudyFolder.all_in(results)}
        for guess in (name, name.replace("/", "-"), Path(name).stem):
            if guess in known:
                return known[guess]
        raise StudyError(f"there is no study {name} in {results}.{did_you_mean(name, known)}")

    def revisions(self) -> list[int]:
        return sorted(int(path.stem) for path in self._revisions.glob("*.json") if path.stem.isdigit())

    def files_of(self, revision: int) -> list[Path]:
        """Its manifest, and the folder of its report, which may not exist."""
        return [self._revisions / f"{revision}.json", self._revisions / str(revision)]

    def manifest(self, revision: int | None = None) -> Manifest:
        if revision is not None and revision not in self.revisions():
            raise StudyError(f"{self.name} has no revision {revision}; it has {', '.join(map(str, self.revisions()))}")
        manifest = self.read(revision or self.revisions()[-1])
        if manifest is None:
            raise StudyError(f"the manifest of {self.name} is damaged. Run the study again: nothing will be retrained")
        return manifest

    def latest(self) -> Manifest | None:
        return self.read(self.revisions()[-1]) if self.revisions() else None

    def save(self, manifest: Manifest) -> Manifest:
        """Add to the latest revision where the manifest continues it, and otherwise start a new one."""
        latest = self.latest()
        if latest and manifest.continues(latest):
            saved = manifest.joined(latest).model_copy(update={"revision": latest.revision})
        else:
            saved = manifest.in_order().model_copy(update={"revision": max(self.revisions(), default=0) + 1})
        if saved != latest:
            write_sealed(self._revisions / f"{saved.revision}.json", saved.model_dump_json(by_alias=True))
        return saved

    def keep_only(self, revisions: Collection[int]) -> None:
        """Drop the manifests of a plan that was given up. The store keeps their results."""
        for revision in set(self.revisions()) - set(revisions):
            (self._revisions / f"{revision}.json").unlink()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees the lock when its process dies, so a dead job never blocks the next."""
        self._revisions.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self._lock)
        try:
            lock.acquire(timeout=2)
        except Timeout:
            state = self.state()
            holder = f" (process {state['pid']} on {state['host']})" if "pid" in state else ""
            raise StudyError(f"{self.name} is already running in {self.path.parent}{holder}") from None
        try:
            yield
        finally:
            lock.release()

    def is_locked(self) -> bool:
        try:
            with FileLock(self._lock, timeout=0):
                return False
        except Timeout:
            return True
        except OSError:  # a read-only copy
            return False

    def state(self) -> dict[str, Any]:
        try:
            return dict(json.loads((self._revisions / "state.json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def set_state(self, **state: Any) -> None:
        write_atomically(self._revisions / "state.json", json.dumps(state))

    def note_failure(self, error: OSError, command: str) -> None:
        """The state is overwritten in place, since a full disk has no room for a new file."""
        state = json.dumps({"state": "stopped", "reason": error.strerror or str(error), "command": command})
        with suppress(OSError), (self._revisions / "state.json").open("r+") as file:
            file.write(state)
            file.truncate()

    def read(self, revision: int) -> Manifest | None:
        """None if it is damaged."""
        fields = read_sealed(self._revisions / f"{revision}.json")
        return Manifest.model_validate(fields) if fields else None
