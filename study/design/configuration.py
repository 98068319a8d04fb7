"""A configuration: one value for every parameter that can act."""

from __future__ import annotations

from collections import UserDict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from study.data.dataset import Dataset, Reference, label_of
from study.errors import StudyError
from study.interface.method import Default, Stage
from study.registry import NamedMethod
from study.spec.document import SELECTORS
from study.spec.study import Study

Settings = Mapping[str, Any]
"""The values that a study gives, with `method` and `dataset`."""


@dataclass(frozen=True)
class Configuration:
    method: NamedMethod
    dataset: Dataset
    params: dict[str, Any]
    given: frozenset[str]
    """The parameters that the study set and that act."""
    defaults: Mapping[str, Default]
    """The defaults in use that depend on the data or on other values."""
    stages: tuple[Stage, ...]
    problems: tuple[str, ...]
    """Why it cannot run."""
    _all_values: Mapping[str, Any]

    def value(self, name: str) -> Any:
        return {"method": self.method.name, "dataset": self.dataset.label}.get(name, self.params.get(name))

    def switches(self, name: str) -> dict[str, Any]:
        """The settings that keep a parameter from acting."""
        if (param := self.method.param(name)) is None:
            return {}
        readers = self.method.method.readers.get(param.name, ())
        conditions = [param.when] if {*readers} & {*self.stages} else [stage.when for stage in readers]
        values = _Watched(self._all_values)
        for condition in filter(None, conditions):
            condition(values)
        return values.read


class _Watched(UserDict[str, Any]):
    def __init__(self, values: Mapping[str, Any]) -> None:
        super().__init__(values)
        self.read: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        return self.read.setdefault(name, self.data[name])


class Resolver:
    """Fills in defaults and drops what cannot act. Each data set is loaded once."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self.datasets: dict[str, Dataset] = {}

    def dataset(self, reference: Reference) -> Dataset:
        label = label_of(reference)
        if label not in self.datasets:
            self.datasets[label] = Dataset(reference, self._study.folder)
        if self.datasets[label].reference != reference:
            raise StudyError(f"{self._study.source}: two data sets are both called {label}. Give each a `name`")
        return self.datasets[label]

    def resolve(self, settings: Settings) -> Configuration:
        named, dataset = self._study.methods[settings["method"]], self.dataset(settings["dataset"])
        method = named.method
        own = {name: value for name, value in settings.items() if name not in SELECTORS and named.param(name)}
        given = {name: value for name, value in own.items() if value is not None or ".args." in name}
        found = dataset.defaults() | dict(method.defaults(given, dataset.info) if method.defaults else {})
        defaults = {name: default for name, default in found.items() if name not in given and name in named.params}
        values = {name: param.default for name, param in named.params.items() if "*" not in name}
        values |= {name: default.value for name, default in defaults.items()} | given
        stages = tuple(stage for stage in method.stages if stage.when is None or stage.when(values))

        parts = {part for stage in stages for part in stage.data}
        needs_text = "text" in parts or ("features" in parts and values["data.features"] == "text")
        common = {
            "data.normalize": "features" in parts,
            "data.features": "features" in parts,
            "data.setting": "edges" in parts,
            "text.encoder": needs_text and not dataset.info.text_width,
        }

        def acts(name: str) -> bool:
            param = named.param(name)
            assert param
            readers = method.readers.get(param.name)
            is_read = not readers or any(stage in stages for stage in readers)
            return common.get(name, True) and is_read and (param.when is None or param.when(values))

        params = {name: value for name, value in values.items() if acts(name)}
        problems = [
            *dataset.problems(params, needs_text),
            *(method.problems(params, dataset.info) if method.problems else ()),
        ]
        return Configuration(
            named,
            dataset,
            params,
            frozenset(own.keys() & params.keys()),
            {name: default for name, default in defaults.items() if name in params},
            stages,
            tuple(problems),
            values,
        )
