"""The files that a user's code turned out to use when it ran. The cache keeps their names, for the next plan."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from pathlib import Path

from dglmodels.data.folders import cache_folder
from study.store.files import write_atomically
from study.usercode.snapshot import UserCode


class FilesDiscovered(Exception):
    """The keys of the plan lack these files, so the study must be planned again."""

    def __init__(self, code: UserCode, paths: Collection[Path]) -> None:
        super().__init__(f"{code.path.name} also uses {', '.join(sorted(path.name for path in paths)[:5])}")


def known_discoveries(source_identity: str) -> list[Path]:
    try:
        return [Path(path) for path in json.loads(_file(source_identity).read_bytes())]
    except (OSError, ValueError, TypeError):  # they will be discovered again
        return []


def review(codes: Collection[UserCode], untracked: Mapping[str, bool]) -> str | None:
    """Takes the paths that a worker asked for, with whether it found each. Raises FilesDiscovered if any lies here.

    Otherwise it returns why the result cannot be kept, if it cannot.
    """
    for code in codes:  # an absent file is in no key, until it appears
        known = set(map(str, known_discoveries(code.source_identity)))
        if not known.issuperset(untracked):
            write_atomically(_file(code.source_identity), json.dumps(sorted(known.union(untracked))))
    if here := [path for path in map(Path, untracked) if path.is_file() or path.is_dir()]:
        raise FilesDiscovered(next(iter(codes)), here)
    if elsewhere := [path for path, was_found in untracked.items() if was_found]:
        return (
            f"the code reads {elsewhere[0]}, which only the worker has, so a change to it would go unnoticed. "
            "Put it on the machine that runs the study too"
        )
    return None


def _file(source_identity: str) -> Path:
    return cache_folder() / "discovered" / f"{source_identity}.json"
