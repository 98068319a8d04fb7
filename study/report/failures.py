"""Failed cells, grouped by their cause and by the settings that they share."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from study.report.scoreboard import CellResult, Scoreboard, ScoredRow
from study.report.wording import counted

_Failed = tuple[ScoredRow, CellResult]


@dataclass(frozen=True)
class FailureGroup:
    error: str
    """The first cell's. The others' differ at most in their numbers."""
    traceback: str | None
    subject: str
    """Such as `all 72 cells with lr=10`."""
    cells: Sequence[str]


def failures(scoreboard: Scoreboard) -> list[FailureGroup]:
    """The largest group first."""
    by_cause = defaultdict(list)
    for row in scoreboard.rows:
        for cell in row.cell_results:
            if cell.error:
                by_cause[re.sub(r"\d+", "", cell.error)].append((row, cell))
    groups = [_described(scoreboard, part) for failed in by_cause.values() for part in _parts(scoreboard, failed)]
    return sorted(groups, key=lambda group: -len(group.cells))


def _parts(scoreboard: Scoreboard, failed: list[_Failed]) -> Iterator[list[_Failed]]:
    """Each value at which every cell failed gets a part of its own, unless all the failures share a value."""
    if scoreboard.shared_settings([row for row, _ in failed]) or len(failed) == sum(
        len(r.cells) for r in scoreboard.rows
    ):
        yield failed
        return
    sizes = Counter(setting for row in scoreboard.rows for _ in row.cells for setting in _settings(scoreboard, row))
    struck = Counter(setting for row, _ in failed for setting in _settings(scoreboard, row))
    for setting, count in sorted(struck.items(), key=lambda item: (-item[1], item[0])):
        part = [pair for pair in failed if setting in _settings(scoreboard, pair[0])] if count == sizes[setting] else []
        if len({row.id for row, _ in part}) > 1:
            yield part
            failed = [pair for pair in failed if setting not in _settings(scoreboard, pair[0])]
    if failed:
        yield failed


def _settings(scoreboard: Scoreboard, row: ScoredRow) -> list[tuple[str, str]]:
    return [(name, repr(row.coordinates[name])) for name in scoreboard.shown_columns]


def _described(scoreboard: Scoreboard, failed: Sequence[_Failed]) -> FailureGroup:
    first, rows = failed[0][1], [row for row, _ in failed]
    subject = counted(len(failed), "cell")
    if shared := scoreboard.shared_settings(rows):
        common = set.intersection(*(set(_settings(scoreboard, row)) for row in rows))
        alike = [cell for r in scoreboard.rows if common <= set(_settings(scoreboard, r)) for cell in r.cell_results]
        if len(failed) == len(alike):
            subject = f"all {subject}" if len(failed) > 1 else subject
        elif all(cell.error for cell in alike):  # the rest stand in other groups
            subject = counted(len(failed), "more cell")
        else:
            subject = f"{len(failed):,} of {counted(len(alike), 'cell')}"
        subject += f" with {shared}"
    cells = [
        f"{scoreboard.name_of(row)}, seed {cell.seed}" + ("" if cell.error == first.error else f": {cell.error}")
        for row, cell in failed
    ]
    return FailureGroup(str(first.error), first.traceback, subject, cells)
