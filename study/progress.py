"""What a run says while it works: a bar on a terminal, plain lines elsewhere."""

from __future__ import annotations

import time
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn
from rich.progress import Progress as Bar

from study.store.records import OUT_OF_MEMORY, Record

_SECONDS_BETWEEN_LINES = 15
_REASONS_SHOWN = 10


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(max(seconds, 0))))


class Progress:
    def __init__(self, name: str, quiet: bool = False) -> None:
        self._name = name
        self._console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._bar: Bar | None = None
        self._last_line = time.monotonic()
        self._reasons: set[str] = set()

    def say(self, message: str) -> None:
        self._console.print(message)

    def failure(self, record: Record) -> None:
        """Each cause is shown once, as soon as it is met."""
        reason = f"{record.stage} failed: {record.error}"
        kind = "".join(character for character in reason if not character.isdigit())
        if kind not in self._reasons and len(self._reasons) < _REASONS_SHOWN:
            self._reasons.add(kind)
            if not record.traceback:
                self.say(reason)
                return
            advice = record.error if OUT_OF_MEMORY in reason else ""
            self.say(f"{record.stage} failed:\n{record.traceback}{advice}")

    def update(self, done: int, total: int, failed: int, seconds_left: float, best: str = "") -> None:
        detail = f"about {duration(seconds_left)} left"
        if failed:
            detail = f"{failed} failed, {detail}"
        if best:
            detail = f"{detail}; best so far: {best}"
        if not self._console.is_terminal:
            if time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
                self._last_line = time.monotonic()
                self.say(f"{self._name}: {done} of {total} cells, {detail}")
            return
        if self._bar is None:
            name, rest = (
                TextColumn(text, markup=False) for text in ("{task.description}", "cells, {task.fields[detail]}")
            )
            self._bar = Bar(
                name,
                BarColumn(),
                MofNCompleteColumn(),
                rest,
                console=self._console,
                transient=True,
                refresh_per_second=2,
            )
            self._bar.add_task(self._name, detail=detail)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=done, total=total, detail=detail)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None
