"""A search's winners as study files."""

from __future__ import annotations

import re
from pathlib import Path

from study.spec import yaml_file
from study.spec.files import rebase
from study.store.files import write_atomically
from study.store.manifest import Manifest

_INDEX = ".winners"
"""Lists the files that were written here, since a user's own copies may lie beside them."""


def write_winners(manifest: Manifest, folder: Path) -> None:
    """`best.yaml`, or with several searches `best-NAME.yaml` for each. Running one trains nothing new."""
    winners = [entry for entry in manifest.entries if entry.role == "winner"]
    apart = [name for name in ["variant", *manifest.grid] if len({repr(w.labels.get(name)) for w in winners}) > 1]
    files: dict[str, str] = {}
    for entry in winners:
        words = [yaml_file.inline(entry.labels[name]) for name in apart if entry.labels[name] is not None]
        stem = re.sub(r"[^\w.]+", "-", " ".join(["best", *words]))[:60].strip("-.")
        stem += f"-{entry.slot}" if stem in files else ""
        given = {*manifest.document.get("params", {}), *manifest.columns, *entry.held, "data.test_seed"}
        document = {
            "name": f"{manifest.name[:30]}-{stem}",
            "method": entry.method,
            "dataset": entry.dataset,
            "seeds": list(entry.cells),
            "metric": manifest.metric,
            "params": {name: value for name, value in entry.params.items() if name in given and value is not None},
        }
        text = yaml_file.dump(rebase(document, Path(manifest.folder), folder))
        files[stem] = (
            f"# The winner of the search (trial {entry.trial}), with the fresh seeds that confirmed it.\n{text}"
        )
    index = folder / _INDEX
    stale = set(index.read_text(encoding="utf-8", errors="replace").split()) - files.keys() if index.exists() else ()
    for path in folder.glob("best*.yaml"):
        if path.stem in stale:
            path.unlink()
    if files or stale:
        write_atomically(index, "\n".join(files))
    for stem, text in files.items():
        write_atomically(folder / f"{stem}.yaml", text)
