"""Writing a file so that it is whole or absent."""

from __future__ import annotations

import uuid
from pathlib import Path
from typing import Any

PARTIAL = ".study-partial"


def write_atomically(path: Path, content: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(uuid.uuid4().hex + PARTIAL)
    try:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
