"""Where data lives, and how files there are written."""

from __future__ import annotations

import os
import uuid
from pathlib import Path

from platformdirs import user_cache_path

PARTIAL = ".study-partial"


def cache_folder() -> Path:
    """For downloads, prepared graphs and text embeddings."""
    return Path(os.environ.get("STUDY_CACHE") or user_cache_path("graph-study")).expanduser().absolute()


def data_folder() -> Path | None:
    """Data that the user already has. It is only read."""
    folder = os.environ.get("STUDY_DATA")
    return Path(folder).expanduser().absolute() if folder else None


def partial_path(path: Path) -> Path:
    """A name beside `path` to write under, before a rename makes the finished file appear at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(uuid.uuid4().hex + PARTIAL)
