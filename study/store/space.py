"""What studies take on disk, and freeing it."""

from __future__ import annotations

import re
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from dglmodels.files import PARTIAL
from study.errors import StudyError
from study.store.store import Store
from study.store.study_folder import StudyFolder


def bytes_of_study(store: Store, folder: StudyFolder) -> int:
    """Its folder, and the stage results of all its revisions. Other studies may share some of those."""
    manifests = filter(None, map(folder.read, folder.revisions()))
    keys = {key for manifest in manifests for key in manifest.needed_keys()}
    return sum(map(_bytes_in, [folder.path, *(path for key in keys for path in store.files_of(key))]))


@contextmanager
def unused_files(results: Path, with_old_revisions: bool) -> Iterator[list[Path]]:
    """The files that no kept revision needs. No study can start in the folder during the block."""
    store = Store(results)
    if not store.folder.is_dir():
        yield []
        return
    with store.cleaning(), ExitStack() as locks:
        old: list[Path] = []
        needed: set[str] = set()
        for folder in StudyFolder.begun_in(results):
            locks.enter_context(folder.locked())
            revisions = folder.revisions()
            dropped = revisions[:-1] if with_old_revisions else []
            old += [path for revision in dropped for path in folder.files_of(revision)]
            for revision in revisions[len(dropped) :]:
                if (manifest := folder.read(revision)) is None:
                    raise StudyError(
                        f"revision {revision} of {folder.name} is damaged, so what it needs is unknown and nothing "
                        f"was removed. To give it up, delete {folder.files_of(revision)[0]}"
                    )
                needed |= manifest.needed_keys()
        # Manifests go first, so that none is left without its results.
        yield [*old, *(path for path in store.files() if path.stem not in needed)]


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
        freed += _bytes_in(path)
        if dry_run:
            continue
        if _is_folder(path):
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    return freed


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _bytes_in(path: Path) -> int:
    total = 0
    for file in path.rglob("*") if _is_folder(path) else [path]:
        try:
            total += file.lstat().st_size
        except FileNotFoundError:  # it was never written, or a run has just replaced it
            continue
    return total
