"""A configuration: one value for every parameter that can act."""

from __future__ import annotations

from collections import UserDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from dglmodels.spec.config import Config, section
from dglmodels.spec.method import DataInfo, Default, Stage
from dglmodels.spec.model_names import is_own_model
from dglmodels.spec.params import LANGUAGE_MODEL
from study.data.dataset import Dataset, DatasetSpec, label_of
from study.data.prepared import Arrays
from study.design.defaults import held_defaults, implied_defaults, own_defaults
from study.design.own_models import OwnModels
from study.design.references import Reference, find_reference
from study.errors import StudyError
from study.methods.lookup import NamedMethod
from study.spec.document import SELECTORS
from study.spec.study import Study

_TEXT_PARAMS = ("text.encoder", "text.prefix", "text.trust_remote_code")


@dataclass(frozen=True)
class Configuration:
    method: NamedMethod
    dataset: Dataset
    metric: str
    params: dict[str, Any]
    given: frozenset[str]
    """The parameters that the study set and that act."""
    defaults: Mapping[str, Default]
    """The defaults in use that depend on the data or on other values."""
    held: frozenset[str]
    """The parameters that are held at the reference configuration's default, and not at their own."""
    implied: frozenset[str]
    """Those whose default follows from what the study names elsewhere."""
    stages: tuple[Stage, ...]
    own_models: tuple[str, ...]
    """The parameters that name a model from outside this project."""
    references: Mapping[str, Reference]
    """For each parameter that names a language model or a file."""
    problems: tuple[str, ...]
    """Why it cannot run."""
    _all_values: Mapping[str, Any]

    def value(self, name: str) -> Any:
        return {"method": self.method.name, "dataset": self.dataset.label}.get(name, self.params.get(name))

    def section_of(self, name: str) -> dict[str, Any]:
        """The parameters beside one that names a model, and that one as `model`."""
        return section(self.params, name.rpartition(".")[0]) | {"model": self.params[name]}

    @property
    def language_models(self) -> list[str]:
        """The parameters that name one."""
        return [name for name in self.references if self.method.params[name].refers_to == LANGUAGE_MODEL]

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

    def __init__(self, study: Study, may_use_gpu: Callable[[], bool] = lambda: False) -> None:
        self._study = study
        self.own_models = OwnModels(study.folder, may_use_gpu)
        self._find_reference = cache(partial(find_reference, folder=study.folder))
        self.datasets: dict[str, Dataset] = {}
        self._references: dict[tuple[str, str], dict[str, Any]] = {}
        """What the study gives in the first configuration of each method on each data set."""

    def dataset(self, reference: DatasetSpec) -> Dataset:
        label = label_of(reference)
        if label not in self.datasets:
            self.datasets[label] = Dataset(reference, self._study.folder)
        if self.datasets[label].reference != reference:
            raise StudyError(f"{self._study.source}: two data sets are both called {label}. Give each a `name`")
        return self.datasets[label]

    def arrays(self, key: str) -> Arrays:
        """The part with this content key, of any data set that has been loaded."""
        return next(dataset for dataset in self.datasets.values() if dataset.has_part(key)).arrays(key)

    def resolve(self, settings: Config, seen: DataInfo | None = None) -> Configuration:
        """`settings` are the values that a study gives, with `method` and `dataset`.

        A design's configurations must come in its order, since the first is the reference for defaults.
        `seen` is the data as inductive training sees it, which is known only once the split is.
        """
        named, dataset = self._study.methods[settings["method"]], self.dataset(settings["dataset"])
        method, info = named.method, seen or dataset.info
        own = {name: value for name, value in settings.items() if name not in SELECTORS and named.param(name)}
        given = {name: value for name, value in own.items() if value is not None or ".args." in name}
        implied = implied_defaults(named, self._study)
        decided = {name: default.value for name, default in implied.items()} | given
        tuned = own_defaults(named, decided, info)
        reference = self._references.setdefault((named.name, dataset.label), decided)
        held = {} if self._study.own_defaults else held_defaults(named, decided, reference, tuned, info)
        if held:  # what is derived follows the values in use
            in_use = decided | {name: default.value for name, default in held.items()}
            tuned |= {name: each for name, each in own_defaults(named, in_use, info).items() if each.derived}
        found = dataset.defaults(given) | implied | tuned | held
        if self._study.search:  # or the nodes that validate its trials would test its winner
            found["data.test_seed"] = Default(0, "a search")
        defaults = {name: default for name, default in found.items() if name not in given and name in named.params}
        values = {name: param.default for name, param in named.params.items() if "*" not in name}
        values |= {name: default.value for name, default in defaults.items()} | given
        stages = tuple(stage for stage in method.stages if stage.when is None or stage.when(values))

        parts = {part for stage in stages for part in stage.data}
        needs_text = any(stage.reads_text(values) for stage in stages)
        common = {
            "data.normalize": "features" in parts,
            "data.features": "features" in parts,
            "data.setting": "edges" in parts,
            "data.direction": "edges" in parts,
            "data.edge_weights": "edges" in parts and dataset.info.has_weights,
            "data.test_seed": values["data.split"] != "given" or len(dataset.info.stored_splits) > 1,
            **dict.fromkeys(_TEXT_PARAMS, needs_text and not dataset.info.text_width),
        }

        def acts(name: str) -> bool:
            param = named.param(name)
            assert param
            readers = method.readers.get(param.name)
            is_read = not readers or any(stage in stages for stage in readers)
            return common.get(name, True) and is_read and (param.when is None or param.when(values))

        params = {name: value for name, value in values.items() if acts(name)}
        problems = list(dataset.problems(params, needs_text))
        if (learning_task := dataset.info.learning_task) not in method.learning_tasks:
            problems.append(f"the method {named.name} needs one class for each node, and the task is {learning_task}")
        elif method.problems:
            if params.get("data.setting") == "inductive" and not (seen or problems):
                return self.resolve(settings, self._seen_in_training(dataset, params))
            problems += method.problems(params, info)
        own_models = tuple(
            name for name, param in named.params.items() if param.code and is_own_model(params.get(name))
        )
        for owner in (name.removesuffix(".model") for name in own_models if name.endswith(".model")):
            problems += self.own_models.problems(owner, section(params, owner), dataset.info)
        if "texts" in parts and not dataset.info.has_texts:
            problems.append(f"the method {named.name} reads the nodes' text, and the data has no `text` column")
        references = {
            name: self._find_reference(param.refers_to, params[name])
            for name, param in named.params.items()
            if param.refers_to and params.get(name) is not None
        }
        problems += (f"{name} = {params[name]}: {found.problem}" for name, found in references.items() if found.problem)
        return Configuration(
            named,
            dataset,
            self._study.metric,
            params,
            frozenset(own.keys() & params.keys()),
            {name: default for name, default in defaults.items() if name in params},
            frozenset(held.keys() & params.keys()),
            frozenset(implied.keys() & params.keys()),
            stages,
            own_models,
            references,
            tuple(problems),
            values,
        )

    def _seen_in_training(self, dataset: Dataset, params: Config) -> DataInfo:
        seeds = [*self._study.seeds, *self._study.fresh_seeds]
        size = dataset.training_component(dataset.split_spec(params, seed) for seed in seeds)
        return replace(dataset.info, largest_component=size)
