"""Where data lives."""

from __future__ import annotations

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """For downloads, prepared graphs and text embeddings."""
    return Path(os.environ.get("STUDY_CACHE") or user_cache_path("graph-study")).expanduser().absolute()


def data_folder() -> Path | None:
    """Data that the user already has. It is only read."""
    folder = os.environ.get("STUDY_DATA")
    return Path(folder).expanduser().absolute() if folder else None
