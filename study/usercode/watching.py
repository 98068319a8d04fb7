"""Seeing which files a user's code reads and writes while it runs."""

from __future__ import annotations

import os
import stat
import sys
import sysconfig
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any

from dglmodels.data.folders import cache_folder
from study.usercode.installed import is_installed
from study.usercode.place import is_in_a_copy, original
from study.usercode.snapshot import Access, UserCode, checksum

_SYSTEM_FOLDERS = ("/proc", "/sys", "/dev", "/etc", "/usr", "/lib", "/lib64", "/run", "/System", "/Library")
_TOOL_FOLDERS = ("__pycache__", "torchinductor_", ".egg-info", ".dist-info")
_EVENTS = frozenset({"open", "os.rename", "os.mkdir", "os.listdir", "os.scandir"})
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_PROJECT = str(Path(__file__).parents[1])
_CLOCK_TICK = 0.005  # by which a file's time may lag behind the clock

_active: list[Watch] = []


class Watch:
    """What some codes have done in this process that their snapshots do not foresee."""

    def __init__(self, codes: Sequence[UserCode]) -> None:
        self._files = {path: file for code in codes for path, file in code.files.items()}
        self._presumed = {path for code in codes for path in code.presumed}
        self._listings = {folder: names for code in codes for folder, names in code.listings.items()}
        self._folders = {f for code in codes for f in (*code.import_path.before, *code.import_path.after) if f.name}
        self._asked: set[Path] = set()
        self._listed: set[Path] = set()
        self._imported: set[Path] = set()
        self._written: set[Path] = set()
        self._outputs: set[Path] = set()
        self._told: set[tuple[Path, Access]] = set()
        self._accesses: dict[Path, Access] = {}
        self._started = 0.0

    @contextmanager
    def watching(self, in_a_copy: bool) -> Iterator[None]:
        _install_hook()
        plain_stat, self._started = os.stat, time.time() - _CLOCK_TICK

        def watched_stat(path: Any, **options: Any) -> os.stat_result:
            caller = _calling_file(sys._getframe(1))
            try:
                status = plain_stat(path, **options)
            except FileNotFoundError:  # it may not have been sent, or may be there in the next run
                if caller and (in_a_copy or not is_installed(caller)):
                    self._note(self._asked, path)
                raise
            # A library checks for a file before its compiled code opens it, which raises no audit event.
            if caller and is_installed(caller) and stat.S_ISREG(status.st_mode) and not str(path).endswith(".py"):
                self._note(self._asked, path)
            return status

        os.stat = watched_stat
        _active.append(self)
        sys.meta_path.append(self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            _active.remove(self)
            os.stat = plain_stat
            self._sort_out()

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """As Python's last finder, it hears of each module that is not here."""
        stem = name.rpartition(".")[2]
        for folder in (folder for folder in path or sys.path if not is_installed(folder)):
            for candidate in (f"{stem}.py", f"{stem}/__init__.py", stem):
                self._accesses.setdefault(original(_absolute(folder) / candidate), Access.MISSING)

    def hear(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        if event == "open" and not _is_for_a_traceback(frame):
            path, _, flags = arguments
            self._note(self._written if flags & (os.O_WRONLY | os.O_CREAT) else self._asked, path)
        elif event == "os.rename":
            self._note(self._written, arguments[1])
        elif event == "os.mkdir" and not os.path.exists(arguments[0]):  # noqa: PTH110 (it may be bytes)
            self._note(self._written, arguments[0])
        elif event in ("os.listdir", "os.scandir") and (caller := _calling_file(frame)) and not is_installed(caller):
            self._note(self._listed, arguments[0] or ".")

    def imported(self, file: str) -> None:
        self._note(self._imported, file)

    def has_read_untracked(self) -> bool:
        if self in _active:
            self._sort_out()
        return Access.READ in self._accesses.values()

    def news(self) -> dict[Path, Access]:
        """A file that was read is told every time, since every result since then rests on it. The rest is told once."""
        news = {path: access for path, access in self._accesses.items() if (path, access) not in self._told}
        self._told |= {(path, access) for path, access in news.items() if access is not Access.READ}
        self._accesses = {path: access for path, access in news.items() if access is Access.READ}
        return news

    def _sort_out(self) -> None:
        asked, listed, imported = self._asked, self._listed, self._imported
        self._asked, self._listed, self._imported = set(), set(), set()
        self._find_unheard_writes(asked, listed)
        written, self._written = self._written, set()
        self._outputs |= written
        for path in written:
            if not is_in_a_copy(path) and self._is_users(path, is_module=False) and path.exists():
                self._accesses[path] = Access.WRITTEN
        for path in map(_source_of, (asked | imported) - self._outputs | listed):
            own = original(path)
            if own in self._files:
                self._check_tracked(path)
            elif own in self._listings or not self._is_users(own, is_module=path in imported):
                continue
            elif is_in_a_copy(path) or not path.exists():
                self._accesses[own] = Access.MISSING
            elif path in listed or path.is_file():
                self._accesses[own] = Access.READ

    def _find_unheard_writes(self, asked: set[Path], listed: set[Path]) -> None:
        """Compiled code, such as `torch.save`, raises no audit event. What changed during the stage is its output."""
        suspects = self._presumed | {path for path in asked if original(path) not in self._files}
        for folder in filter(Path.is_dir, listed):
            known = {name.rstrip("/") for name in self._listings.get(folder, ())}
            suspects |= {entry for entry in folder.iterdir() if entry.name not in known}
        for path in (path for path in suspects if _source_of(path).suffix != ".py" and not is_in_a_copy(path)):
            with suppress(OSError):
                if path.stat().st_mtime > self._started:
                    self._written.add(path)

    def _check_tracked(self, path: Path) -> None:
        own = original(path)
        file = self._files[own]
        if own == path and checksum(own) != file.checksum:
            raise OSError(f"{own} is not as it was when the study was read. Run the study again")
        if file.content is None and not path.exists():
            raise OSError(f"{own} is too large to be sent to workers. Every node needs the same file at that path")

    def _note(self, paths: set[Path], path: Any) -> None:
        if not isinstance(path, int) and not is_installed(name := os.fsdecode(path)):
            paths.add(_absolute(name))

    def _is_users(self, path: Path, is_module: bool) -> bool:
        """Not the system's, and not a tool's cache or settings."""
        if any(mark in part for mark in _TOOL_FOLDERS for part in path.parts) or path.is_relative_to(cache_folder()):
            return False
        if is_module or (path.parent in self._folders and path.parent != Path.home()):
            return True
        within = [path.relative_to(folder) for folder in self._folders if path.is_relative_to(folder)]
        if not within and any(map(path.is_relative_to, (*_SYSTEM_FOLDERS, sys.prefix, sys.base_prefix))):
            return False
        return any(not any(part.startswith(".") for part in rest.parts) for rest in within or [path])


@cache
def _install_hook() -> None:
    """It cannot be removed again, so only a process that trains has one."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _active and event in _EVENTS and (frame := sys._getframe().f_back):
            _active[-1].hear(event, arguments, frame)

    sys.addaudithook(hook)


def _calling_file(frame: FrameType | None) -> str | None:
    """The first outside the standard library. None for Python's search for modules, and for this project's engine."""
    while frame and "importlib" not in (file := frame.f_code.co_filename):
        is_standard = file.startswith(("<frozen", _STANDARD_LIBRARY)) and "-packages" not in file
        if not is_standard:
            return None if file.startswith(f"{_PROJECT}/") else file
        frame = frame.f_back
    return None


def _is_for_a_traceback(frame: FrameType) -> bool:
    """Importing torch looks at its callers' source, which is no use of those files."""
    return frame.f_back is not None and frame.f_back.f_globals.get("__name__") == "linecache"


def _absolute(path: str) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (it resolves `..`, and no links)


def _source_of(path: Path) -> Path:
    with suppress(ValueError):
        return Path(source_from_cache(str(path)))
    return path
