"""A data set as planning sees it: its facts, and a content key for each part."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dglmodels.data.catalog import CATALOG
from dglmodels.data.loading import locate
from dglmodels.data.splits import make_split, split_problem
from dglmodels.errors import DataError
from dglmodels.spec.config import Config
from dglmodels.spec.method import DataInfo, Default
from study.data.embeddings import Embedding, TextSettings
from study.data.prepared import Arrays, Prepared
from study.errors import StudyError

DatasetSpec = str | Mapping[str, Any]
"""The value of `dataset` in a study file."""


def label_of(reference: DatasetSpec) -> str:
    return reference if isinstance(reference, str) else str(reference.get("name") or reference["path"])


@contextmanager
def data_errors() -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise StudyError(str(error)) from error


class Dataset:
    def __init__(self, reference: DatasetSpec, folder: Path) -> None:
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
        self._embeddings: dict[TextSettings, Embedding] = {}
        self._training_components: dict[tuple[str, int | None, tuple[int, ...]], int] = {}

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

    def text_key(self, settings: TextSettings | None) -> str:
        """Known without embedding anything. With no settings, of the embeddings that come with the data."""
        if settings is None:
            return self.digests["text"]
        if settings not in self._embeddings:
            self._embeddings[settings] = Embedding(self.digests["texts"], settings, self._folder)
        return self._embeddings[settings].key

    def training_component(self, split: str, test_seed: int | None, seeds: Sequence[int]) -> int:
        """The nodes of the largest connected component among the training nodes, at the seed where it is smallest."""
        from dglmodels.data.components import adjacency_of, largest_component  # SciPy takes long to import

        key = split, test_seed, tuple(seeds[:1] if split == "given" else seeds)
        if key not in self._training_components:
            part = self._prepared.part
            edges, y = part("edges")["edges"], part("labels")["y"]
            roles = part("roles")["roles"] if split == "given" else None
            adjacency = adjacency_of(edges, self.info.nodes)
            splits = (make_split(split, y, roles, seed, test_seed) for seed in key[2])
            self._training_components[key] = min(len(largest_component(adjacency, each.train)) for each in splits)
        return self._training_components[key]

    def has_part(self, key: str) -> bool:
        return key in self.digests.values() or any(embedding.key == key for embedding in self._embeddings.values())

    def arrays(self, key: str) -> Arrays:
        """The part with this key. Text is embedded now, if it never was."""
        with data_errors():
            for embedding in self._embeddings.values():
                if embedding.key == key:
                    return {"x": embedding.load(lambda: json.loads(self._prepared.part("texts")["json"].tobytes()))}
            return self._prepared.part(next(name for name, found in self.digests.items() if found == key))

    def is_embedded(self, key: str) -> bool:
        return all(embedding.path.exists() for embedding in self._embeddings.values() if embedding.key == key)
