"""A user's file with all that it depends on, as it was when the study was read. This is what travels to workers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from pathlib import Path

from dglmodels.files import file_digest

_HASHED_EVERY_TIME = 1 << 20


class Access(Enum):
    """What a running code did with a path."""

    READ = auto()
    MISSING = auto()
    """It asked for one that the worker does not have."""
    WRITTEN = auto()


@dataclass(frozen=True)
class TrackedFile:
    checksum: str
    content: bytes | None
    """None if it is too large to ship. A worker must then have it under the same path."""


@dataclass(frozen=True, kw_only=True)
class ImportPath:
    """The folders that the code imports from, around the installed packages."""

    before: Sequence[Path]
    after: Sequence[Path]
    package: str
    """What the file's relative imports start from."""


@dataclass(frozen=True, kw_only=True)
class UserCode:
    path: Path
    module: str | None
    """Its name, where it was given as a module and not as a file."""
    import_path: ImportPath
    working_folder: Path
    top_levels: Mapping[str, Path]
    """Where each of the user's modules and packages that it imports lies."""
    files: Mapping[Path, TrackedFile]
    listings: Mapping[Path, Sequence[str]]
    """The names in each folder that it lists, but for its own outputs."""
    beyond_imports: Sequence[Path]
    """The files and folders that its import statements do not name."""
    presumed: frozenset[Path]
    """Those of them that are taken for inputs only because their names stand in the code."""
    fingerprint: str
    """For keys. It follows neither comments nor where the project lies."""
    source_identity: str
    """Of the file's place, and of what its import statements name. Discoveries are kept under it."""
    version: str
    """Of everything here, to the byte."""

    def is_in_place(self) -> bool:
        """Whether this machine has it all, unchanged."""
        same_files = all(checksum(path) == file.checksum for path, file in self.files.items())
        same_listings = all(set(names) <= set(listing(folder) or ()) for folder, names in self.listings.items())
        return same_files and same_listings and self.working_folder.is_dir()


def checksum(path: Path) -> str | None:
    try:
        status = path.stat()
        if status.st_size <= _HASHED_EVERY_TIME:
            return file_digest(path)
        return _large_checksum(path, status.st_size, status.st_ctime_ns)
    except OSError:
        return None


@lru_cache(maxsize=1024)
def _large_checksum(path: Path, size: int, changed_at: int) -> str:
    return file_digest(path)


def listing(folder: Path) -> list[str] | None:
    """A folder's name ends in a slash."""
    if not folder.is_dir():
        return None
    entries = [entry for entry in folder.iterdir() if entry.name != "__pycache__"]
    return sorted(f"{entry.name}/" if entry.is_dir() else entry.name for entry in entries)
