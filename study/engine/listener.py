"""What a run tells whoever started it."""

from __future__ import annotations

from typing import Protocol

from study.store.records import Record


class Listener(Protocol):
    def say(self, message: str) -> None: ...

    def failure(self, record: Record) -> None: ...

    def update(self, done: int, total: int, failed: int, seconds_left: float, best: str = "") -> None:
        """The counts are of cells. `best` tells of a search's best trial so far."""

    def close(self) -> None:
        """There will be no more updates."""
