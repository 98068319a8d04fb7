"""A data set as planning sees it: its facts, and a content key for each part."""

from __future__ import annotations

import hashlib
import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from dglmodels.data.catalog import CATALOG
from dglmodels.data.download import file_digest
from dglmodels.data.folders import cache_folder, partial_path
from dglmodels.data.graph import ROLES, DataError
from dglmodels.data.loading import locate
from dglmodels.data.splits import split_problem
from study.data.prepared import Arrays, Prepared
from study.digest import digest
from study.errors import StudyError
from study.interface.method import DataInfo, Default
from study.interface.params import Config

Reference = str | Mapping[str, Any]
"""The value of `dataset` in a study file."""


def label_of(reference: Reference) -> str:
    return reference if isinstance(reference, str) else str(reference.get("name") or reference["path"])


@contextmanager
def data_errors() -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise StudyError(str(error)) from error


class Dataset:
    def __init__(self, reference: Reference, folder: Path) -> None:
        options = (
            {} if isinstance(reference, str) else {k: v for k, v in reference.items() if k not in ("path", "name")}
        )
        path = reference if isinstance(reference, str) else reference["path"]
        self.reference, self.label, self._folder = reference, label_of(reference), folder
        with data_errors():
            self._prepared = Prepared(self.label, locate(path, folder, options), options)
        self._source = CATALOG.get(path) if not options else None
        self.info = DataInfo(name=path if self._source else "", **self._prepared.about["info"])
        self.notes: list[str] = self._prepared.about["notes"]
        self.recipe: dict[str, Any] = self._prepared.about["recipe"]
        self.digests = self._prepared.digests
        self._text_keys: dict[str, str] = {}
        self._encoders: dict[str, str] = {}

    def defaults(self) -> dict[str, Default]:
        return {
            "data.split": Default("given" if self.info.split_sizes else "random", "the data set"),
            "data.normalize": Default(self._source.normalize if self._source else "none", "the data set"),
        }

    def problems(self, params: Config, needs_text: bool) -> Iterator[str]:
        if problem := split_problem(params["data.split"], dict(self.info.class_sizes), bool(self.info.split_sizes)):
            yield f"data.split = {params['data.split']}: {problem}"
        if needs_text and not (self.info.has_texts or self.info.text_width):
            yield "this method needs text, and the data has neither a `text` column nor a `text` array of embeddings"

    def text_key(self, encoder: str | None) -> str:
        """Known without embedding anything."""
        if encoder is None:
            return self.digests["text"]
        if encoder not in self._text_keys:
            key = self._text_keys[encoder] = digest(self.digests["texts"], self._encoder_identity(encoder))
            self._encoders[key] = encoder
        return self._text_keys[encoder]

    def arrays(self, key: str) -> Arrays:
        """The part with this key. Text is embedded now, if it never was."""
        with data_errors():
            if key in self._encoders:
                return {"x": self._embeddings(key)}
            return self._prepared.part(next(name for name, found in self.digests.items() if found == key))

    def is_embedded(self, key: str) -> bool:
        return key not in self._encoders or _embedding_path(key).exists()

    def _encoder_identity(self, encoder: str) -> object:
        """A folder is known by its content, and a published model by its name."""
        path = self._folder / Path(encoder).expanduser()
        if not path.is_dir():
            return encoder.removeprefix("sentence-transformers/")
        files = sorted(file for file in path.rglob("*") if file.is_file() and ".git" not in file.parts)
        return [(file.relative_to(path).as_posix(), file_digest(file)) for file in files]

    def _embeddings(self, key: str) -> np.ndarray:
        path = _embedding_path(key)
        if path.exists() and not _is_intact(path):
            path.unlink()
        if not path.exists():
            from dglmodels.text_embedding import embed_to_file

            local = self._folder / Path(self._encoders[key]).expanduser()
            texts = json.loads(self._prepared.part("texts")["json"].tobytes())
            embed_to_file(texts, str(local) if local.is_dir() else self._encoders[key], path)
        embeddings: np.ndarray = np.load(path, mmap_mode="r")
        return embeddings


def _embedding_path(key: str) -> Path:
    return cache_folder() / "embeddings" / f"{key}.npy"


def _is_intact(path: Path) -> bool:
    try:
        return hashlib.sha256(np.load(path, mmap_mode="r").data).hexdigest() == path.with_suffix(".sha256").read_text()
    except (OSError, ValueError, EOFError):
        return False


def save_dgl_graph(graph: Any) -> Reference:
    """Put a DGLGraph from the Python API into the cache, so that a study can name it like any file."""
    from dglmodels.data.arrays import from_dgl

    with data_errors():
        data = from_dgl(graph)
    names = np.array([*data.class_names, "-1"]).astype(np.int64)
    arrays: dict[str, Any] = {"edges": data.edges, "x": data.x, "y": names[data.y], "text": data.text}
    if data.roles is not None:
        arrays |= {name: np.flatnonzero(data.roles == role) for role, name in enumerate(ROLES, 1)}
    np.savez(content := io.BytesIO(), **{name: array for name, array in arrays.items() if array is not None})
    name = hashlib.sha256(content.getbuffer()).hexdigest()[:32]
    path = cache_folder() / "graphs" / f"{name}.npz"
    (partial := partial_path(path)).write_bytes(content.getbuffer())
    partial.replace(path)
    return {"path": str(path), "name": f"graph-{name[:6]}"}
