"""Merging results folders, and freeing space."""

from __future__ import annotations

import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from dglmodels.files import PARTIAL
from study.errors import StudyError
from study.store.store import Store
from study.store.study_folder import StudyFolder


def merge(target: Path, sources: Iterable[Path], say: Callable[[str], None]) -> tuple[int, list[str]]:
    """Copy the intact results that `target` lacks. Returns their count, and the names of the studies."""
    stores = [Store(source) for source in sources]
    for store in stores:
        if not store.folder.is_dir():
            raise StudyError(f"{store.results} is not a results folder: it has no store")
    ours = Store(target)
    ours.create()
    copied = 0
    for store in stores:
        for key in store.keys():  # noqa: SIM118
            have, record = ours.get(key), store.get(key)
            wanted = record is not None and (have is None or (have.error is not None and record.error is None))
            if record and wanted and (tensors := store.tensors(key)) is not None:
                ours.put(replace(record, tensors=tensors))
                copied += 1
    manifests = [theirs.manifest() for store in stores for theirs in StudyFolder.all_in(store.results)]
    names: dict[str, None] = {}
    for manifest in sorted(manifests, key=lambda manifest: manifest.created):
        folder = StudyFolder(target, manifest.name)
        with folder.locked():
            latest = folder.latest()
            if latest and latest.created > manifest.created and not manifest.continues(latest):
                say(f"note: an older, different version of {manifest.name} was left out of its report")
            else:
                folder.save(manifest)
        names[manifest.name] = None
    return copied, list(names)


def leftovers(results: Path) -> Iterator[Path]:
    """Half-written files of crashed runs. Checkpoints stay: they are hours of training."""
    folders = [results / "store", *(folder.path for folder in StudyFolder.all_in(results))]
    for path in [*results.glob(f"*{PARTIAL}"), *(path for folder in folders for path in folder.rglob(f"*{PARTIAL}"))]:
        if re.fullmatch("[0-9a-f]{32}", path.stem) and time.time() - path.stat().st_mtime > 600:
            yield path


def remove(paths: Iterable[Path], dry_run: bool) -> int:
    """Returns the bytes freed."""
    freed = 0
    for path in list(paths):
        is_folder = path.is_dir() and not path.is_symlink()
        freed += sum(file.lstat().st_size for file in (path.rglob("*") if is_folder else [path]))
        if dry_run:
            continue
        if is_folder:
            shutil.rmtree(path)
        else:
            path.unlink()
    return freed
