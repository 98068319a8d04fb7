"""The files that a user's code turned out to use when it ran. The cache keeps their names, for the next plan."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from dglmodels.data.folders import cache_folder
from dglmodels.files import write_atomically
from study.usercode.snapshot import Access, UserCode


class FilesDiscovered(Exception):
    """The keys of the plan lack these files, or wrongly hold them, so the study must be planned again."""

    def __init__(self, code: UserCode, verb: str, paths: Collection[Path]) -> None:
        super().__init__(f"{code.path.name} {verb} {', '.join(sorted(path.name for path in paths)[:5])}")


@dataclass(frozen=True)
class Discoveries:
    inputs: frozenset[Path] = frozenset()
    """One that is absent is in no key, until it appears."""
    outputs: frozenset[Path] = frozenset()

    @staticmethod
    def load(source_identity: str) -> Discoveries:
        try:
            inputs, outputs = json.loads(_file(source_identity).read_bytes())
            return Discoveries(frozenset(map(Path, inputs)), frozenset(map(Path, outputs)))
        except (OSError, ValueError, TypeError):  # they will be discovered again
            return Discoveries()

    def save(self, source_identity: str) -> None:
        lists = [sorted(map(str, paths)) for paths in (self.inputs, self.outputs)]
        write_atomically(_file(source_identity), json.dumps(lists))


def review(codes: Collection[UserCode], accesses: Mapping[Path, Access]) -> str | None:
    """Takes what a worker saw beyond the codes' snapshots. Raises FilesDiscovered if that changes their keys.

    Otherwise it returns why the result cannot be kept, if it cannot.
    """
    outputs = {path for path, access in accesses.items() if access is Access.WRITTEN}
    asked = accesses.keys() - outputs
    here = {path for path in asked if path.is_file() or path.is_dir()}
    inputs = asked.union(*map(_numbered_alike, here))
    for code in codes:
        known = Discoveries.load(code.source_identity)
        if not (inputs <= known.inputs and outputs <= known.outputs):
            Discoveries(known.inputs | inputs, known.outputs | outputs).save(code.source_identity)
    for code in codes:
        if here:
            raise FilesDiscovered(code, "also uses", here)
        if mistaken := outputs & code.presumed:
            raise FilesDiscovered(code, "only writes", mistaken)
    if elsewhere := [path for path, access in accesses.items() if access is Access.READ]:
        return (
            f"the code reads {elsewhere[0]}, which only the worker has, so a change to it would go unnoticed. "
            "Put it on the machine that runs the study too"
        )
    return None


def _numbered_alike(path: Path) -> Iterator[Path]:
    """Code that reads split_0.txt for one seed will read split_1.txt for the next."""
    pattern = re.sub(r"\d+", "0", path.name)
    if "0" in pattern and path.suffix != ".py":
        yield from (file for file in path.parent.iterdir() if re.sub(r"\d+", "0", file.name) == pattern)


def _file(source_identity: str) -> Path:
    return cache_folder() / "discovered" / f"{source_identity}.json"
