"""A data set, read once into plain arrays in the cache. The entry's name is made from the files' content."""

from __future__ import annotations

import hashlib
import json
import shutil
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from filelock import FileLock

from dglmodels.data.folders import cache_folder
from dglmodels.data.loading import Located
from dglmodels.files import atomically, file_digest
from study import fingerprint
from study.digest import digest
from study.store.sealed import read_sealed, write_sealed

Arrays = Mapping[str, np.ndarray]
_LAYOUT = 4


class Prepared:
    """The parts are `edges`, `directions`, `features` and `labels`, and any `weights`, `roles`, `text` and `texts`."""

    def __init__(self, name: str, located: Located, options: Mapping[str, Any]) -> None:
        self._name, self._located = name, located
        code = fingerprint.of_modules(located.reader_module, "dglmodels.data.features")
        files = [(path.name.lower(), file_digest(path)) for path in located.files]
        self._folder = cache_folder() / "prepared" / digest(files, dict(options), code, _LAYOUT)
        self.about: dict[str, Any] = read_sealed(self._folder / "about.json") or self._prepare()
        self.digests: dict[str, str] = self.about["digests"]

    def part(self, name: str) -> Arrays:
        """Memory-mapped, and checked against its key: a damaged entry is prepared again."""
        arrays = self._intact(name)
        if arrays is None:
            self._prepare(again=True)
            arrays = self._intact(name)
        if arrays is None:
            raise OSError(f"{self._name} changed while the study was running")
        return arrays

    def _intact(self, name: str) -> Arrays | None:
        try:
            arrays = {
                path.name.split(".")[1]: np.load(path, mmap_mode="r") for path in self._folder.glob(f"{name}.*.npy")
            }
        except (OSError, ValueError, EOFError):
            return None
        return arrays if arrays_digest(arrays) == self.digests[name] else None

    def _prepare(self, again: bool = False) -> dict[str, Any]:
        self._folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self._folder.with_suffix(".lock")):
            if not again and (found := read_sealed(self._folder / "about.json")):
                return found
            parts, about = _split_into_parts(self._name, self._located)
            about["digests"] = {name: arrays_digest(arrays) for name, arrays in parts.items()}
            with atomically(self._folder) as partial:
                write_sealed(partial / "about.json", about)
                for name, arrays in parts.items():
                    for key, array in arrays.items():
                        np.save(partial / f"{name}.{key}.npy", array)
                shutil.rmtree(self._folder, ignore_errors=True)  # a damaged one
            return about


def arrays_digest(arrays: Arrays) -> str:
    described = {
        name: (array.dtype.str, array.shape, hashlib.sha256(np.ascontiguousarray(array).data).hexdigest())
        for name, array in arrays.items()
    }
    return digest(described)


def _split_into_parts(name: str, located: Located) -> tuple[dict[str, Arrays], dict[str, Any]]:
    from dglmodels.data.features import raw_features
    from study.data.description import describe, notes_on

    data = located.read()
    x, recipe = raw_features(name, data)
    dense = isinstance(x, np.ndarray)
    parts: dict[str, Arrays] = {
        "edges": {"edges": data.edges.astype(np.int32), "nodes": np.array([data.nodes])},
        "features": {"x": x} if dense else _sparse_arrays(x),
        "labels": {"y": data.y},
    }
    if data.roles is not None:
        parts["roles"] = {"roles": data.roles}
    if data.text is not None:
        parts["text"] = {"x": data.text}
    if data.texts is not None:
        parts["texts"] = {"json": np.frombuffer(json.dumps(list(data.texts)).encode(), np.uint8)}
    if data.links.weights is not None:
        parts["weights"] = {"weights": data.links.weights}
    if data.links.directions is not None:
        parts["directions"] = {"directions": data.links.directions}
    info = describe(data, x, recipe)
    return parts, {"info": asdict(info), "notes": list(notes_on(data, info)), "recipe": asdict(recipe)}


def _sparse_arrays(x: Any) -> Arrays:
    x.sort_indices()
    indices, starts = x.indices.astype(np.int32), x.indptr.astype(np.int64)
    return {"values": x.data, "indices": indices, "starts": starts, "shape": np.array(x.shape)}
