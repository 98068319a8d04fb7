"""A revision of a study: its configurations and the keys of their tasks. With the store, it is all a report needs."""

from __future__ import annotations

import json
from typing import Any, Literal

from pydantic import BaseModel

from study.store.store import FORMAT


class Entry(BaseModel):
    """One configuration in one role."""

    slot: int
    places: int
    role: Literal["design", "trial", "winner", "base"] = "design"
    trial: int | None = None
    labels: dict[str, Any]
    points: list[dict[str, Any]]
    swept: list[str] = []
    aliases: dict[str, list[Any]] = {}
    """Further values of an axis that come to this configuration."""
    held: list[str] = []
    """The parameters that have the reference's default, and not their own."""
    reference: str | None = None
    """The id of the entry that it is compared with."""
    method: str
    dataset: Any
    params: dict[str, Any]
    fingerprint: str
    """Of its code, data and parameters."""
    cells: dict[int, dict[str, str]]
    """For each seed, the key of each stage."""
    pruned: bool = False
    suggested: dict[str, Any] = {}

    @property
    def id(self) -> str:
        return f"{self.slot}/{self.role}" + (f"/{self.trial}" if self.role == "trial" else "")


class SearchNotes(BaseModel):
    space: dict[str, Any]
    """For each parameter, a list of choices or the fields of a Range."""
    objectives: dict[str, str]
    endings: dict[int, str] = {}
    """Why each slot's search stopped, if before its last trial."""


class Manifest(BaseModel):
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
    """In the whole design. The entries of a slice fill fewer."""
    seeds: list[int]
    limits: dict[str, list[float]]
    """The values beyond which a varied parameter cannot go."""
    report: dict[str, Any]
    sources: dict[str, str]
    versions: dict[str, str]
    notes: list[str]
    search: SearchNotes | None = None
    entries: list[Entry] = []
    faults: dict[str, str] = {}
    """Transient failures by key, from the last run that tried each."""

    @property
    def is_slice(self) -> bool:
        filled = sum({entry.slot: entry.places for entry in self.entries}.values())
        return filled < self.places or any(e.role == "design" and len(e.cells) < len(self.seeds) for e in self.entries)

    def continues(self, other: Manifest) -> bool:
        """Whether both come from the same study, code and data, so that their entries may stand in one table."""
        shared = self.sources.keys() & other.sources.keys()
        same_order = json.dumps(self.document) == json.dumps(other.document)  # slots are numbered in the file's order
        theirs = {entry.id: entry.fingerprint for entry in other.entries if entry.role == "design"}
        same_cells = all(theirs.get(entry.id, entry.fingerprint) == entry.fingerprint for entry in self.entries)
        return same_order and same_cells and all(self.sources[name] == other.sources[name] for name in shared)

    def in_order(self) -> Manifest:
        roles = ["design", "base", "winner", "trial"]
        entries = sorted(self.entries, key=lambda entry: (entry.slot, roles.index(entry.role), entry.trial or 0))
        return self.model_copy(update={"entries": entries})

    def joined(self, earlier: Manifest) -> Manifest:
        """This manifest with the cells that only `earlier` has: those of other slices."""
        entries = {entry.id: entry for entry in earlier.entries}
        for entry in self.entries:
            before = entries.get(entry.id)
            cells = before.cells if before and before.fingerprint == entry.fingerprint else {}
            entries[entry.id] = entry.model_copy(update={"cells": dict(sorted((cells | entry.cells).items()))})
        tried = {key for entry in self.entries for keys in entry.cells.values() for key in keys.values()}
        update: dict[str, Any] = {
            "entries": list(entries.values()),
            "faults": {key: fault for key, fault in earlier.faults.items() if key not in tried} | self.faults,
            "notes": list(dict.fromkeys(earlier.notes + self.notes)),
            "sources": earlier.sources | self.sources,
            "created": earlier.created,
        }
        if self.search and earlier.search:
            update["search"] = self.search.model_copy(update={"endings": earlier.search.endings | self.search.endings})
        return self.model_copy(update=update).in_order()
