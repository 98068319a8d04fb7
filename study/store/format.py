"""The version of a results folder's files."""

from __future__ import annotations

from pathlib import Path

from study.errors import StudyError

FORMAT = 1


def newer_format(path: Path, version: int) -> StudyError:
    return StudyError(f"{path} has format version {version}; this release reads up to {FORMAT}. Upgrade graph-study")
