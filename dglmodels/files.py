"""Writing a file so that it is whole or absent, and hashing one."""

from __future__ import annotations

import hashlib
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PARTIAL = ".study-partial"
"""The suffix of what is still being written."""


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yields a name beside `path` for a new file or folder, which becomes `path` when the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(uuid.uuid4().hex + PARTIAL)
    try:
        yield partial
        partial.replace(path)
    except BaseException:
        if partial.is_dir():
            shutil.rmtree(partial)
        else:
            partial.unlink(missing_ok=True)
        raise


def write_atomically(path: Path, content: Any) -> None:
    with atomically(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
