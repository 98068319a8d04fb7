"""A search's winners as study files."""

from __future__ import annotations

import re
from pathlib import Path

from dglmodels.files import write_atomically
from study.spec import yaml_file
from study.spec.files import rebase
from study.store.manifest import Manifest

_INDEX = ".winners"
"""Lists the files that were written here, since a user's own copies may lie beside them."""


def winner_files(manifest: Manifest, folder: Path) -> dict[str, tuple[str, str]]:
    """By each winner's id, the stem and the text of its file: `best`, or with several searches `best-NAME`."""
    winners = [row for row in manifest.rows if row.role == "winner"]
    apart = [name for name in ["variant", *manifest.grid] if len({repr(w.coordinates.get(name)) for w in winners}) > 1]
    files: dict[str, str] = {}
    for row in winners:
        words = [yaml_file.inline(row.coordinates[name]) for name in apart if row.coordinates[name] is not None]
        stem = re.sub(r"[^\w.]+", "-", " ".join(["best", *words]))[:60].strip("-.")
        if stem in files:
            stem += f"-{row.slot}"
        given = {*manifest.document.get("params", {}), *manifest.columns, *row.held, "data.test_seed"}
        document = {
            "name": f"{manifest.name[:30]}-{stem}",
            "method": row.method,
            "dataset": row.dataset,
            "seeds": list(row.cells),
            "metric": manifest.metric,
            "params": {name: value for name, value in row.params.items() if name in given and value is not None},
        }
        text = yaml_file.dump(rebase(document, Path(manifest.folder), folder))
        files[stem] = f"# The winner of the search (trial {row.trial}), with the fresh seeds that confirmed it.\n{text}"
    return {row.id: file for row, file in zip(winners, files.items())}


def write_winners(manifest: Manifest, folder: Path) -> None:
    """Running one of these files trains nothing new."""
    files = dict(winner_files(manifest, folder).values())
    index = folder / _INDEX
    written_before = index.read_text(encoding="utf-8", errors="replace").split() if index.exists() else []
    stale = set(written_before) - files.keys()
    for path in folder.glob("best*.yaml"):
        if path.stem in stale:
            path.unlink()
    if files or stale:
        write_atomically(index, "\n".join(files))
    for stem, text in files.items():
        write_atomically(folder / f"{stem}.yaml", text)
