"""Stage results by key: each a JSON record with a checksum, beside a safetensors file that the record vouches for."""

from __future__ import annotations

import hashlib
import json
import re
import uuid
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock

from study.digest import digest
from study.errors import StudyError
from study.interface.output import Curve
from study.store.files import write_atomically
from study.store.records import Record, Result

FORMAT = 1
_NO_TENSORS = b"\x08\0\0\0\0\0\0\0{}      "


def refuse_newer(path: Path, version: int) -> None:
    if version > FORMAT:
        raise StudyError(f"{path} has format version {version}; this release reads up to {FORMAT}. Upgrade graph-study")


class Store:
    def __init__(self, results: Path) -> None:
        self.results = results
        self.folder = results / "store"
        self._about = self.folder / "format.json"
        refuse_newer(self._about, self._read_about().get("format", FORMAT))

    def create(self) -> str:
        """Make the store if need be, and return the id that tells its MLflow runs from another folder's."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / "format.lock"):
                if "id" not in self._read_about():
                    write_atomically(self._about, json.dumps({"format": FORMAT, "id": uuid.uuid4().hex}))
        except OSError as error:
            raise StudyError(f"cannot write to {self.results}: {error.strerror}") from error
        return str(self._read_about()["id"])

    def get(self, key: str) -> Record | None:
        """None if the result is missing or damaged. Tensors are hashed here only if their file was touched."""
        entry = self._entry(key)
        if entry is None:
            return None
        if about := entry["tensors"]:
            try:
                stat = self._path(key, ".safetensors").stat()
            except OSError:
                return None
            if [stat.st_size, stat.st_mtime_ns] != about["stamp"] and self.tensors(key) is None:
                return None
        fields = entry["record"]
        return Record(**fields | {"curves": {name: Curve(**curve) for name, curve in fields["curves"].items()}})

    def tensors(self, key: str) -> bytes | None:
        """The checked bytes of the result's safetensors file."""
        entry = self._entry(key)
        if entry is None or not entry["tensors"]:
            return None if entry is None else _NO_TENSORS
        try:
            content = self._path(key, ".safetensors").read_bytes()
        except OSError:
            return None
        return content if hashlib.sha256(content).hexdigest() == entry["tensors"]["sha256"] else None

    def put(self, result: Result) -> None:
        key, about = result.record.key, None
        if result.tensors is not None and len(result.tensors) > len(_NO_TENSORS):
            path = self._path(key, ".safetensors")
            write_atomically(path, result.tensors)
            stat = path.stat()
            about = {"sha256": hashlib.sha256(result.tensors).hexdigest(), "stamp": [stat.st_size, stat.st_mtime_ns]}
        entry = {"record": asdict(result.record), "tensors": about}
        write_atomically(self._path(key, ".json"), json.dumps({"checksum": digest(entry), **entry}))
        self._checkpoint_path(key).unlink(missing_ok=True)

    def keys(self) -> Iterator[str]:
        paths = (self.folder / "tasks").glob("*/*.json")
        return (path.stem for path in paths if re.fullmatch("[0-9a-f]{32}", path.stem))

    def checkpoint(self, key: str) -> bytes | None:
        try:
            content = self._checkpoint_path(key).read_bytes()
        except OSError:
            return None
        return content[32:] if hashlib.sha256(content[32:]).digest() == content[:32] else None

    def put_checkpoint(self, key: str, state: bytes) -> None:
        write_atomically(self._checkpoint_path(key), hashlib.sha256(state).digest() + state)

    def _entry(self, key: str) -> dict[str, Any] | None:
        try:
            entry: dict[str, Any] = json.loads(self._path(key, ".json").read_bytes())
            return entry if entry.pop("checksum") == digest(entry) and entry["record"]["key"] == key else None
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return None

    def _read_about(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._about.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _path(self, key: str, suffix: str) -> Path:
        return self.folder / f"tasks/{key[:2]}/{key}{suffix}"

    def _checkpoint_path(self, key: str) -> Path:
        return self.folder / f"checkpoints/{key}.checkpoint"
