"""A revision of a study: its configurations and the keys of their tasks. With the store, it is all a report needs."""

from __future__ import annotations

import json
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from study.store.format import FORMAT

# The aliases below are the fields' names in the files of format 1.


class Row(BaseModel):
    """One configuration in one role, with the keys of its cells."""

    model_config = ConfigDict(populate_by_name=True)

    slot: int
    places: int
    """How many of the design's places it fills."""
    role: Literal["design", "trial", "winner", "base"] = "design"
    trial: int | None = None
    coordinates: dict[str, Any] = Field(validation_alias="labels", serialization_alias="labels")
    """Its value in each varied column. A parameter that cannot act is None."""
    points: list[dict[str, Any]]
    """The grid points that it stands in."""
    swept: list[str] = []
    """The sensitivity curves that it lies on."""
    aliases: dict[str, list[Any]] = {}
    """Further values of an axis that come to this configuration."""
    held: list[str] = []
    """The parameters that have the reference's default, and not their own."""
    language_models: list[str] = []
    """The parameters that name one."""
    reference: str | None = None
    """The id of the row that it is compared with."""
    method: str
    dataset: Any
    params: dict[str, Any]
    fingerprint: str
    """Of its code, data and parameters."""
    cells: dict[int, dict[str, str]]
    """For each seed, the key of each stage."""
    pruned: bool = False
    """Whether it is a trial that has not reached the last rung."""
    is_paused: bool = False
    """Whether its cells stopped after a part of their epochs."""
    suggested: dict[str, Any] = {}
    """The values that a search chose."""
    first_score: float | None = None
    """A trial's first objective on its first rung."""
    breaks_a_constraint: bool = False
    borrowed_from: str | None = None
    """The study that trained this trial, if that is another."""
    dead_ends: list[tuple[str, float]] = []
    """Parameters, each with an end of its range beyond which this configuration would be impossible."""
    sampler_state: dict[str, Any] = {}
    rung_keys: list[str] = []
    """What a trial needs beside its cells: its results on lower rungs, and the checkpoints that it goes on from."""

    @property
    def id(self) -> str:
        return f"{self.slot}/{self.role}" + (f"/{self.trial}" if self.role == "trial" else "")


class Leader(BaseModel):
    """A search's best trial so far."""

    trial: int
    score: float
    """In the first objective."""
    is_final: bool
    """Whether that is over all its epochs and seeds."""


class SearchNotes(BaseModel):
    space: dict[str, Any]
    """For each parameter, a list of choices or the fields of a Range."""
    objectives: dict[str, str]
    endings: dict[int, str] = {}
    """Why each slot's search stopped, if before its last trial."""
    seconds: dict[int, float] = {}
    """What each has spent of its timeout."""
    leaders: dict[int, Leader] = {}
    batch: int | None = None


class Manifest(BaseModel):
    model_config = ConfigDict(populate_by_name=True)

    format: int = FORMAT
    name: str
    revision: int = 0
    created: str
    command: str
    folder: str
    document: dict[str, Any]
    description: str
    metric: str
    columns: list[str]
    grid: list[str]
    places: int
    """In the whole design. The rows of a slice fill fewer."""
    seeds: list[int]
    limits: dict[str, list[float]]
    """The values beyond which a varied parameter cannot go."""
    report: dict[str, Any]
    sources: dict[str, str]
    versions: dict[str, str]
    notes: list[str]
    search: SearchNotes | None = None
    rows: list[Row] = Field(default=[], validation_alias="entries", serialization_alias="entries")
    class_names: dict[str, list[str]] = {}
    """For each data set."""
    faults: dict[str, str] = {}
    """Transient failures by key, from the last run that tried each."""

    @property
    def is_slice(self) -> bool:
        filled = sum({row.slot: row.places for row in self.rows}.values())
        return filled < self.places or any(
            row.role == "design" and len(row.cells) < len(self.seeds) for row in self.rows
        )

    @property
    def experiment(self) -> str | None:
        """The MLflow experiment that the study file names."""
        return str(self.document["experiment"]) if "experiment" in self.document else None

    def needed_keys(self) -> set[str]:
        of_cells = {key for row in self.rows for keys in row.cells.values() for key in keys.values()}
        return of_cells | {key for row in self.rows for key in row.rung_keys}

    def continues(self, other: Manifest) -> bool:
        """Whether both come from the same study, code and data, so that their rows may stand in one table."""
        shared = self.sources.keys() & other.sources.keys()
        same_order = json.dumps(self.document) == json.dumps(other.document)  # slots are numbered in the file's order
        theirs = {row.id: row.fingerprint for row in other.rows if row.role == "design"}
        same_cells = all(theirs.get(row.id, row.fingerprint) == row.fingerprint for row in self.rows)
        return same_order and same_cells and all(self.sources[name] == other.sources[name] for name in shared)

    def in_order(self) -> Manifest:
        roles = ["design", "base", "winner", "trial"]
        rows = sorted(self.rows, key=lambda row: (row.slot, roles.index(row.role), row.trial or 0))
        return self.model_copy(update={"rows": rows})

    def joined(self, earlier: Manifest) -> Manifest:
        """This manifest with the cells that only `earlier` has: those of other slices."""
        # A search's rows stand or fall together, and a finished search is not replaced by an unfinished one.
        finished_only_earlier = earlier._slots_with("winner") - self._slots_with("winner")
        replaced = self._slots_with("trial") - finished_only_earlier
        rows = {row.id: row for row in earlier.rows if row.slot not in replaced}
        for row in (row for row in self.rows if row.slot not in finished_only_earlier):
            before = rows.get(row.id)
            cells = before.cells if before and before.fingerprint == row.fingerprint else {}
            rows[row.id] = row.model_copy(update={"cells": dict(sorted((cells | row.cells).items()))})
        tried = {key for row in self.rows for keys in row.cells.values() for key in keys.values()}
        update: dict[str, Any] = {
            "rows": list(rows.values()),
            "faults": {key: fault for key, fault in earlier.faults.items() if key not in tried} | self.faults,
            "notes": list(dict.fromkeys(earlier.notes + self.notes)),
            "class_names": earlier.class_names | self.class_names,
            "sources": earlier.sources | self.sources,
            "created": earlier.created,
        }
        if self.search and earlier.search:
            by_slot = ("endings", "seconds", "leaders")
            both = {name: getattr(earlier.search, name) | getattr(self.search, name) for name in by_slot}
            update["search"] = self.search.model_copy(update=both)
        return self.model_copy(update=update).in_order()

    def _slots_with(self, role: str) -> set[int]:
        return {row.slot for row in self.rows if row.role == role}
