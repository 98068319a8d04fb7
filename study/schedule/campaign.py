"""A campaign is a study's source of cells. A design asks for all of them at once, and a search round after round."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Sequence
from typing import Protocol

from study.design.blueprint import Blueprint
from study.design.dead_ends import dead_ends, numeric_ends
from study.design.tasks import Cell
from study.store.manifest import Row

Rounds = Generator[Sequence[Cell], None, None]
"""Yields cells, and is resumed when each has a result."""


class Campaign(Protocol):
    def rounds(self) -> Rounds: ...

    def rows(self) -> Iterable[Row]:
        """The manifest's rows for what it has asked for so far."""


class DesignCampaign:
    """A grid, a sensitivity sweep or an ablation."""

    def __init__(self, blueprint: Blueprint) -> None:
        self._cells: list[Cell] = []
        self._rows: list[Row] = []
        slots = blueprint.slots
        ends = numeric_ends({name: [slot.coordinates[name] for slot in slots] for name in blueprint.study.varied})
        for slot in slots:
            cells = blueprint.cells(slot.configuration, blueprint.seeds)
            reference = None if slot.reference is None else f"{slot.reference}/design"
            at_an_end = {name: both for name, both in ends.items() if slot.coordinates[name] in both}
            blocked = dead_ends(blueprint.resolver, slot.settings, slot.configuration, at_an_end)
            self._rows.append(blueprint.row(slot, slot.configuration, cells, reference=reference, dead_ends=blocked))
            self._cells += cells

    def rounds(self) -> Rounds:
        yield self._cells

    def rows(self) -> list[Row]:
        return self._rows
