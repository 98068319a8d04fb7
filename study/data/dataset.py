"""A data set as planning sees it: its facts, and a content key for each part."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dglmodels.data.catalog import CATALOG
from dglmodels.data.graph import DataError
from dglmodels.data.loading import locate
from dglmodels.data.splits import split_problem
from study.data.embeddings import Embedding
from study.data.prepared import Arrays, Prepared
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
        self._embeddings: dict[str, Embedding] = {}
        """By encoder."""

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
        if encoder not in self._embeddings:
            self._embeddings[encoder] = Embedding(self.digests["texts"], encoder, self._folder)
        return self._embeddings[encoder].key

    def arrays(self, key: str) -> Arrays:
        """The part with this key. Text is embedded now, if it never was."""
        with data_errors():
            for embedding in self._embeddings.values():
                if embedding.key == key:
                    return {"x": embedding.load(lambda: json.loads(self._prepared.part("texts")["json"].tobytes()))}
            return self._prepared.part(next(name for name, found in self.digests.items() if found == key))

    def is_embedded(self, key: str) -> bool:
        return all(embedding.path.exists() for embedding in self._embeddings.values() if embedding.key == key)
