"""Seeing which files a user's code asks for while it runs."""

from __future__ import annotations

import os
import sys
import sysconfig
import tempfile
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
from study.usercode.snapshot import UserCode, checksum

_SYSTEM_FOLDERS = ("/proc", "/sys", "/dev", "/etc", "/usr", "/lib", "/lib64", "/run", "/System", "/Library")
_TOOL_FOLDERS = ("__pycache__", "torchinductor_", ".egg-info", ".dist-info")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")

_active: list[Watch] = []


class Watch:
    """What some codes have asked for in this process that their snapshots lack."""

    def __init__(self, codes: Sequence[UserCode]) -> None:
        self._files = {path: file for code in codes for path, file in code.files.items()}
        self._listed = {folder for code in codes for folder in code.listings}
        self._folders = {f for code in codes for f in (*code.import_path.before, *code.import_path.after) if f.name}
        self._asked: set[str] = set()
        self._asked_folders: set[str] = set()
        self._imported: set[str] = set()
        self._written: set[str] = set()
        self._started = 0.0
        self.found: set[Path] = set()
        self.missing: set[Path] = set()

    @contextmanager
    def watching(self, in_a_copy: bool) -> Iterator[None]:
        _install_hook()
        stat, self._started = os.stat, time.time()

        def watched_stat(path: Any, **options: Any) -> os.stat_result:
            try:
                return stat(path, **options)
            except FileNotFoundError:
                if in_a_copy or _is_called_by_user(sys._getframe(1)):
                    self._note(self._asked, path)
                raise

        os.stat = watched_stat  # `exists` may deny a file that was not sent, or that will be there in the next run
        _active.append(self)
        sys.meta_path.append(self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            _active.remove(self)
            os.stat = stat
            self.sort_out()

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """As Python's last finder, it hears of each module that is not here."""
        stem = name.rpartition(".")[2]
        for folder in (folder for folder in path or sys.path if not is_installed(folder)):
            for candidate in (f"{stem}.py", f"{stem}/__init__.py", stem):
                self.missing.add(original(Path(os.path.abspath(folder), candidate)))  # noqa: PTH100

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not _is_for_a_traceback(sys._getframe(2)):
            path, _, flags = arguments
            self._note(self._written if flags & (os.O_WRONLY | os.O_CREAT) else self._asked, path)
        elif event == "os.rename":
            self._note(self._written, arguments[1])
        elif event == "os.mkdir":
            self._note(self._written, arguments[0])
        elif event in ("os.listdir", "os.scandir") and _is_called_by_user(sys._getframe(2)):
            self._note(self._asked_folders, arguments[0] or ".")

    def imported(self, file: str) -> None:
        self._note(self._imported, file)

    def sort_out(self) -> None:
        """Raises if a tracked file was read from outside the copy, and is no longer what the key says."""
        asked, folders, imported = self._asked - self._written, self._asked_folders, self._imported - self._written
        self._asked, self._asked_folders, self._imported = set(), set(), set()
        for name in asked | folders | imported:
            path = _source_of(Path(name))
            own = original(path)
            if own in self._files:
                if own == path and checksum(own) != self._files[own].checksum:
                    raise OSError(f"{own} is not as it was when the study was read. Run the study again")
            elif own in self._listed or not self._is_users(own, name in imported):
                continue
            elif is_in_a_copy(path) or not path.exists():
                self.missing.add(own)
            elif (name in folders or path.is_file()) and not _is_scratch(path, self._started):
                self.found.add(own)

    def _note(self, names: set[str], path: Any) -> None:
        if not isinstance(path, int) and not is_installed(name := os.path.abspath(os.fsdecode(path))):  # noqa: PTH100
            names.add(name)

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
        if _active and event.startswith("o"):
            _active[-1].hear(event, arguments)

    sys.addaudithook(hook)


def _is_called_by_user(frame: FrameType | None) -> bool:
    """Directly, or through the standard library. Python's search for modules lists folders too."""
    while frame and "importlib" not in (file := frame.f_code.co_filename):
        is_standard = file.startswith(("<frozen", _STANDARD_LIBRARY)) and "-packages" not in file
        if not is_standard:
            return not is_installed(file)
        frame = frame.f_back
    return False


def _is_for_a_traceback(frame: FrameType) -> bool:
    """Importing torch looks at its callers' source, which is no use of those files."""
    return frame.f_back is not None and frame.f_back.f_globals.get("__name__") == "linecache"


def _source_of(path: Path) -> Path:
    with suppress(ValueError):
        return Path(source_from_cache(str(path)))
    return path


def _is_scratch(path: Path, started: float) -> bool:
    """A temporary file that a library or another program has just written."""
    return path.is_relative_to(tempfile.gettempdir()) and path.is_file() and path.stat().st_mtime > started
