"""Records by key. Each is a sealed JSON file, which holds the checksum of the safetensors file beside it."""

from __future__ import annotations

import hashlib
import json
import re
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock

from dglmodels.files import write_atomically
from dglmodels.spec.output import Curve
from study.errors import StudyError
from study.store.format import FORMAT, newer_format
from study.store.records import Record
from study.store.sealed import read_sealed, write_sealed

_STORED_FIELDS = ("key", "stage", "error", "traceback", "metrics", "seconds", "peak_bytes", "place")
_NO_TENSORS = b"\x08\0\0\0\0\0\0\0{}      "


class Store:
    def __init__(self, results: Path) -> None:
        self.results = results
        self.folder = results / "store"
        self._about = self.folder / "format.json"
        if (version := self._read_about().get("format", FORMAT)) > FORMAT:
            raise newer_format(self._about, version)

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
        """None if the record is missing or damaged. Tensors are hashed here only if their file was touched."""
        stored = self._read(key)
        if stored is None:
            return None
        if about := stored["tensors"]:
            try:
                stat = self._path(key, ".safetensors").stat()
            except OSError:
                return None
            if [stat.st_size, stat.st_mtime_ns] != about["stamp"] and self.tensors(key) is None:
                return None
        fields = stored["record"]
        curves = {name: Curve(**curve) for name, curve in fields["curves"].items()}
        return Record(**fields | {"curves": curves}, test_counts=stored.get("test_counts", {}))

    def tensors(self, key: str) -> bytes | None:
        """The checked bytes of the record's safetensors file."""
        stored = self._read(key)
        if stored is None or not stored["tensors"]:
            return None if stored is None else _NO_TENSORS
        try:
            content = self._path(key, ".safetensors").read_bytes()
        except OSError:
            return None
        return content if hashlib.sha256(content).hexdigest() == stored["tensors"]["sha256"] else None

    def put(self, record: Record) -> None:
        about = None
        if record.tensors is not None and len(record.tensors) > len(_NO_TENSORS):
            path = self._path(record.key, ".safetensors")
            write_atomically(path, record.tensors)
            stat = path.stat()
            about = {"sha256": hashlib.sha256(record.tensors).hexdigest(), "stamp": [stat.st_size, stat.st_mtime_ns]}
        fields = {name: getattr(record, name) for name in _STORED_FIELDS}
        fields["curves"] = {name: vars(curve) for name, curve in record.curves.items()}
        stored = {"record": fields, "tensors": about, "test_counts": record.test_counts}
        write_sealed(self._path(record.key, ".json"), stored)
        self.drop_checkpoint(record.key)

    def keys(self) -> Iterator[str]:
        return (path.stem for path in self.files() if path.suffix == ".json")

    def files(self) -> Iterator[Path]:
        """Those of all records and checkpoints. Each is named by its key."""
        patterns = ("tasks/*/*.json", "tasks/*/*.safetensors", "checkpoints/*.checkpoint")
        paths = (path for pattern in patterns for path in self.folder.glob(pattern))
        return (path for path in paths if re.fullmatch("[0-9a-f]{32}", path.stem))

    def files_of(self, key: str) -> list[Path]:
        """Whether or not they exist."""
        return [self._path(key, ".json"), self._path(key, ".safetensors"), self._checkpoint_path(key)]

    def cleaning(self) -> FileLock:
        """It is held while unused results are removed."""
        return FileLock(self.folder / "clean.lock")

    def checkpoint(self, key: str) -> bytes | None:
        try:
            content = self._checkpoint_path(key).read_bytes()
        except OSError:
            return None
        return content[32:] if hashlib.sha256(content[32:]).digest() == content[:32] else None

    def put_checkpoint(self, key: str, state: bytes) -> None:
        write_atomically(self._checkpoint_path(key), hashlib.sha256(state).digest() + state)

    def drop_checkpoint(self, key: str) -> None:
        self._checkpoint_path(key).unlink(missing_ok=True)

    def _read(self, key: str) -> dict[str, Any] | None:
        stored = read_sealed(self._path(key, ".json"))
        return stored if stored and stored["record"]["key"] == key else None

    def _read_about(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._about.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _path(self, key: str, suffix: str) -> Path:
        return self.folder / f"tasks/{key[:2]}/{key}{suffix}"

    def _checkpoint_path(self, key: str) -> Path:
        return self.folder / f"checkpoints/{key}.checkpoint"
