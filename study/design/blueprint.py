"""A study with its data loaded and its design expanded: all that `run` and `plan` start from."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from dglmodels.metrics import CLASSIFICATION
from study.data.dataset import Dataset
from study.data.embeddings import Embedding, TextSettings
from study.design.configuration import Configuration, Resolver
from study.design.expansion import Slot, coordinates_of, corners, expand
from study.design.pairs import design_axes, pair_coordinates, pair_problems
from study.design.tasks import Cell, TaskMaker
from study.digest import digest
from study.errors import StudyError
from study.methods.lookup import find_method
from study.spec.study import Study
from study.spec.yaml_file import inline
from study.store.manifest import Row


class Blueprint:
    def __init__(
        self,
        study: Study,
        precision: str,
        only: Sequence[tuple[str, Any]] = (),
        may_use_gpu: Callable[[], bool] = lambda: False,
    ) -> None:
        self.started = time.monotonic()
        self.study, self._precision, self._only, self._may_use_gpu = study, precision, only, may_use_gpu
        self.resolver = Resolver(study, may_use_gpu)
        design = expand(study, self.resolver, only)
        self.slots, self.places = design.slots, design.places
        if not only:
            _check_pairs(study, self.slots)
        self.seeds = _sliced_seeds(study, [value for name, value in only if name == "seed"])
        self.maker = TaskMaker(self.resolver.own_models, precision)
        self.notes = [f"{label}: {note}" for label, data in self.resolver.datasets.items() for note in data.notes]
        self.notes += [
            *design.notes,
            *dict.fromkeys(self._data_choices()),
            *dict.fromkeys(self._gpu_obstacles()),
            *self._held_defaults(),
            *self._missing_analyses(),
        ]

    def with_code_read_again(self) -> Blueprint:
        methods = {name: find_method(name, self.study.folder) for name in self.study.methods}
        blueprint = Blueprint(replace(self.study, methods=methods), self._precision, self._only, self._may_use_gpu)
        blueprint.started = self.started
        return blueprint

    def cells(
        self,
        configuration: Configuration,
        seeds: Sequence[int],
        analyses: bool = True,
        pauses: Mapping[str, int] | None = None,
    ) -> list[Cell]:
        return [self.maker.cell(configuration, seed, analyses, pauses) for seed in seeds]

    def design_cells(self) -> list[Cell]:
        """All the cells of a study without a search."""
        return [cell for slot in self.slots for cell in self.cells(slot.configuration, self.seeds)]

    def row(self, slot: Slot, configuration: Configuration, cells: Sequence[Cell], **fields: Any) -> Row:
        """The manifest's row for a configuration's cells. `fields` are further ones of the row."""
        on_grid = {name: slot.coordinates[name] for name in self.study.grid_columns}
        return Row(
            slot=slot.number,
            places=slot.places,
            coordinates=coordinates_of(self.study, configuration, slot.variant) | on_grid,
            points=slot.points,
            swept=slot.swept,
            aliases=slot.aliases,
            held=sorted(configuration.held | configuration.implied),
            language_models=configuration.language_models,
            method=configuration.method.name,
            dataset=configuration.dataset.reference,
            params=configuration.params,
            fingerprint=self.fingerprint(configuration, analyses=fields.get("role") != "trial"),
            cells={cell.seed: cell.keys for cell in cells},
            **fields,
        )

    def reachable(self, slots: Sequence[Slot] | None = None) -> list[Configuration]:
        """The slots' configurations and, in a search, each with one parameter at an end of its range or a choice."""
        found = []
        for slot in slots or self.slots:
            changes = [{name: value} for name, ends in corners(self.study, slot.variant).items() for value in ends]
            found += [slot.configuration, *(self.resolver.resolve({**slot.settings, **change}) for change in changes)]
        return [configuration for configuration in found if not configuration.problems]

    def missing_embeddings(self) -> list[tuple[Dataset, Embedding]]:
        """Under every encoder that the study can reach."""
        missing = {}
        for configuration in self.reachable():
            dataset, text = configuration.dataset, TextSettings.of(configuration.params, self._precision)
            if text and not dataset.is_embedded(key := dataset.text_key(text)):
                missing[key] = dataset, dataset.embedding(text)
        return list(missing.values())

    def fingerprint(self, configuration: Configuration, analyses: bool = False) -> str:
        return digest(self.maker.cell(configuration, 0, analyses).keys)

    def _data_choices(self) -> Iterator[str]:
        for configuration in (slot.configuration for slot in self.slots):
            label, params, info = configuration.dataset.label, configuration.params, configuration.dataset.info
            if params.get("data.normalize") == "columns" and "data.normalize" in configuration.defaults:
                yield f"{label}: the features are scaled so that their units do not matter (data.normalize: columns)"
            if params.get("data.edge_weights") and "data.edge_weights" not in configuration.given:
                yield f"{label}: the edges' weights are used; `data.edge_weights: false` turns them off"
            if params.get("data.edge_weights") and configuration.own_models:
                yield f"{label}: an ordinary module gets the weights only if its `forward` takes `edge_weight`"
            if (
                configuration.metric == "average_precision"
                and info.learning_task == CLASSIFICATION
                and info.classes == 2
            ):
                yield f"{label}: average precision is that of the class {list(info.class_sizes)[info.positive_class]!r}"

    def _gpu_obstacles(self) -> Iterator[str]:
        for configuration in (slot.configuration for slot in self.slots):
            for params in map(configuration.section_of, configuration.own_models):
                if call := self.resolver.own_models.gpu_obstacle(params, configuration.dataset.info):
                    yield f"{params['model']} trains on the CPU cores: the installed DGL has no GPU kernel for `{call}`"

    def _held_defaults(self) -> list[str]:
        names = sorted({name for configuration in self.reachable() for name in configuration.held})
        if not names:
            return []
        return [
            f"{', '.join(names)} keep the reference's values throughout. "
            "`defaults: own` gives each configuration its tuned or published ones"
        ]

    def _missing_analyses(self) -> list[str]:
        if not any(name.startswith("robustness.") for slot in self.slots for name in slot.configuration.given):
            return []
        methods = {slot.configuration.method.name: slot.configuration.method for slot in self.slots}
        lacking = [
            name for name, method in methods.items() if not any(p.startswith("robustness.") for p in method.params)
        ]
        return [f"robustness is not measured for {name}, which has no such stage" for name in lacking]


def _check_pairs(study: Study, slots: Sequence[Slot]) -> None:
    rows = {slot.number: pair_coordinates(slot.coordinates, slot.points) for slot in slots}
    axes = design_axes(study.grid_columns, study.varied, list(study.sensitivity))
    if problems := list(pair_problems(study.report.compare, rows, axes)):
        raise StudyError(*(f"{study.source}: {problem}" for problem in problems))


def _sliced_seeds(study: Study, wanted: Sequence[Any]) -> list[int]:
    seeds = [seed for value in wanted for seed in (value if isinstance(value, list) else [value])]
    if seeds and study.search:
        raise StudyError("--only seed: a search needs all its seeds. Slice it by a grid axis or a variant")
    for seed in seeds:
        if seed not in study.seeds:
            raise StudyError(f"--only seed={seed}: the study's seeds are {inline(study.seeds)}")
    return [seed for seed in study.seeds if seed in seeds] if seeds else study.seeds
