"""A data set as planning sees it: its facts, and a content key for each part."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dglmodels.data.catalog import CATALOG
from dglmodels.data.loading import locate
from dglmodels.data.splits import make_split
from dglmodels.errors import DataError
from dglmodels.spec.config import Config
from dglmodels.spec.method import DataInfo, Default
from study.data.embeddings import Embedding, TextSettings
from study.data.prepared import Arrays, Prepared
from study.data.split_problems import split_problems
from study.digest import digest
from study.errors import StudyError
from study.parcel import SplitSpec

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
            located = locate(path, folder, options)
            self._prepared = Prepared(self.label, located, options)
        self._read = located.read
        self._source = CATALOG.get(path) if not options else None
        self.info = DataInfo(**self._prepared.about["info"] | {"name": path if self._source else ""})
        self.notes: list[str] = [*self._prepared.about["notes"], *located.notes]
        self.recipe: dict[str, Any] = self._prepared.about["recipe"]
        self.digests = self._prepared.digests
        self._embeddings: dict[TextSettings, Embedding] = {}
        self._training_components: dict[tuple[SplitSpec, ...], int] = {}

    @property
    def content(self) -> str:
        """A hash of the parts that every study reads."""
        return digest({part: key for part, key in self.digests.items() if part not in ("directions", "weights")})

    def defaults(self, given: Config) -> dict[str, Default]:
        has_units = self.info.features_have_units and given.get("data.features") != "text"
        normalize = "columns" if has_units else "none"
        if self._source:
            normalize = self._source.normalize
        return {
            "data.split": Default("given" if self.info.stored_splits else "random", "the data set"),
            "data.normalize": Default(normalize, "the data set"),
        }

    def problems(self, params: Config, needs_text: bool) -> Iterator[str]:
        for problem in split_problems(params, self.info):
            yield f"data.split = {params['data.split']}: {problem}"
        is_structural = self.info.features_are_structural and params.get("data.features") == "given"
        if is_structural and params.get("data.setting") == "inductive":
            yield "data.setting = inductive: the nodes have no features, and structural ones would show hidden edges"
        if needs_text and not (self.info.has_texts or self.info.text_width):
            yield "this method needs text, and the data has neither a `text` column nor a `text` array of embeddings"

    def text_key(self, settings: TextSettings | None) -> str:
        """Known without embedding anything. With no settings, of the embeddings that come with the data."""
        return self.embedding(settings).key if settings else self.digests["text"]

    def embedding(self, settings: TextSettings) -> Embedding:
        if settings not in self._embeddings:
            self._embeddings[settings] = Embedding(self.digests["texts"], settings, self._folder)
        return self._embeddings[settings]

    def training_component(self, splits: Iterable[SplitSpec]) -> int:
        """The nodes of the largest connected component among the training nodes, in the split where it is smallest."""
        from dglmodels.data.components import largest_component, one_way_adjacency  # SciPy takes long to import

        key = tuple(dict.fromkeys(splits))
        if key not in self._training_components:
            part = self._prepared.part
            adjacency, y = one_way_adjacency(part("edges")["edges"], self.info.nodes), part("labels")["y"]
            roles = part("roles")["roles"] if "roles" in self.digests else None
            trained = (make_split(s.kind, y, roles, s.seed or 0, s.test_seed, s.shares).train for s in key)
            self._training_components[key] = min(len(largest_component(adjacency, nodes)) for nodes in trained)
        return self._training_components[key]

    def split_spec(self, params: Config, seed: int) -> SplitSpec:
        kind, test_seed, stored = params["data.split"], params.get("data.test_seed"), self.info.stored_splits
        if kind == "random":
            return SplitSpec(kind, seed, test_seed, (params["data.train_share"], params["data.val_share"]))
        if kind == "per_class":
            return SplitSpec(kind, seed, test_seed)
        if len(stored) == 1:
            return SplitSpec(kind)
        number = (seed if test_seed is None else test_seed) % len(stored)
        return SplitSpec(kind, number, sizes=tuple(stored[number]))

    def read_ids(self) -> Any:
        """From the data's files, since training needs none. None where nodes are just numbered."""
        with data_errors():
            return self._read().ids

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
