"""Temporary folders that can be told from those of a live run, once a killed one has left them behind."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

SHORT_ROOT = "/tmp"
_MARK, _LOCK = "made-by-study", "study.lock"


@contextmanager
def scratch_folder(prefix: str, root: str | None = None) -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=root))
    try:
        with FileLock(folder / _LOCK):
            (folder / _MARK).touch()
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def abandoned_folders() -> Iterator[Path]:
    """This user's. The system frees a folder's lock when its process dies."""
    for root in {Path(tempfile.gettempdir()).resolve(), Path(SHORT_ROOT).resolve()}:
        for folder in (mark.parent for mark in root.glob(f"*/{_MARK}")):
            if folder.is_symlink() or folder.stat().st_uid != os.getuid():
                continue
            try:
                with FileLock(folder / _LOCK, timeout=0):
                    pass
            except Timeout:
                continue
            yield folder
