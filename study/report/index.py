"""index.html: a results folder's studies, each with its first finding."""

from __future__ import annotations

import json
from pathlib import Path

from filelock import FileLock

from dglmodels.files import write_atomically
from study.store.study_folder import StudyFolder

_HEADLINE = ".headline.json"
_OURS = b'<meta name="generator" content="graph-study">'


def write_headline(folder: Path, overview: str, description: str, finding: str) -> None:
    """So that the index need not read any study's results."""
    write_atomically(folder / _HEADLINE, json.dumps({"overview": overview, "about": description, "finding": finding}))


def write_index(results: Path) -> None:
    """An index.html that is not ours stays as it is."""
    from study.report.html import fill

    path = results / "index.html"
    with FileLock(results / "store" / "index.lock"):
        if path.exists() and _OURS not in path.read_bytes():
            return
        reported = [folder for folder in StudyFolder.all_in(results) if (folder.path / "report.html").is_file()]
        studies = {folder.name: _headline(folder.path) for folder in reported}
        write_atomically(path, fill("index.html", title="Studies", studies=studies))


def _headline(folder: Path) -> dict[str, str]:
    try:
        return dict(json.loads((folder / _HEADLINE).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
