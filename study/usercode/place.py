"""Where a user's code runs from: its own folders if this machine has them unchanged, and otherwise a copy."""

from __future__ import annotations

import re
import tempfile
import traceback
from contextlib import suppress
from functools import cache
from importlib.util import cache_from_source
from pathlib import Path

from study.usercode.snapshot import UserCode, checksum

_PROJECT = str(Path(__file__).parents[1])


@cache
def _copies() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="study-code-")


def in_copy(path: Path, code: UserCode) -> Path:
    """A copy repeats each whole path, so that `..` leads where it did."""
    return Path(_copies().name, code.version, *path.parts[1:])


def is_in_a_copy(path: Path) -> bool:
    return _copies.cache_info().currsize > 0 and path.is_relative_to(_copies().name)


def original(path: Path) -> Path:
    return Path("/", *path.relative_to(_copies().name).parts[1:]) if is_in_a_copy(path) else path


def make_copy(code: UserCode) -> None:
    for folder in (code.working_folder, *code.listings):
        in_copy(folder, code).mkdir(parents=True, exist_ok=True)
    for path, file in code.files.items():
        copy = in_copy(path, code)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.unlink(missing_ok=True)
        if file.content is not None:
            copy.write_bytes(file.content)
        elif checksum(path) == file.checksum:
            copy.symlink_to(path)
    # Listed names get empty stand-ins. Opening one is a discovery, after which the real file is sent.
    for folder, names in code.listings.items():
        for name in names:
            stand_in = in_copy(folder / name, code)
            if name.endswith("/"):
                stand_in.mkdir(exist_ok=True)
            elif not stand_in.exists():
                stand_in.touch()


def forget_bytecode(code: UserCode) -> None:
    """Python trusts a .pyc after an edit that keeps the file's size and falls in the same second."""
    for source in (path for path in code.files if path.suffix == ".py"):
        with suppress(OSError):
            Path(cache_from_source(str(source))).unlink()


def own_traceback(error: BaseException) -> str:
    """The traceback from the first frame outside the engine, with the user's own paths."""
    report = traceback.TracebackException.from_exception(error)
    frames = [frame.filename for frame in report.stack]
    is_plumbing = [name.startswith((_PROJECT, "<frozen")) or name.endswith("/contextlib.py") for name in frames]
    del report.stack[: is_plumbing.index(False) if False in is_plumbing else 0]
    return with_own_paths("".join(report.format()))


def with_own_paths(text: str) -> str:
    if not _copies.cache_info().currsize:
        return text
    return re.sub(rf"{re.escape(_copies().name)}/[0-9a-f]{{32}}", "", text)
