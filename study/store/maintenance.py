"""Merging results folders."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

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
    with ours.cleaning():  # the copies belong to no study until the manifests have followed
        return _copy_results(ours, stores), _copy_manifests(target, stores, say)


def _copy_results(ours: Store, stores: Iterable[Store]) -> int:
    copied = 0
    for store in stores:
        for key in store.keys():  # noqa: SIM118
            have, record = ours.get(key), store.get(key)
            wanted = record is not None and (have is None or (have.error is not None and record.error is None))
            if record and wanted and (tensors := store.tensors(key)) is not None:
                ours.put(replace(record, tensors=tensors))
                copied += 1
    return copied


def _copy_manifests(target: Path, stores: Iterable[Store], say: Callable[[str], None]) -> list[str]:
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
    return list(names)
