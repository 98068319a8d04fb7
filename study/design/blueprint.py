"""A study with its data loaded and its design expanded: all that `run` and `plan` start from."""

from __future__ import annotations

import shlex
import time
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from study.design.configuration import Configuration, Resolver
from study.design.expansion import Slot, corners, expand, labels_of
from study.design.tasks import Cell, TaskMaker
from study.digest import digest
from study.errors import StudyError
from study.interface.params import Range
from study.spec.study import Study
from study.spec.yaml_file import inline
from study.store.manifest import Entry, Manifest, SearchNotes
from study.versions import versions


class Blueprint:
    def __init__(self, study: Study, precision: str, only: Sequence[tuple[str, Any]] = ()) -> None:
        self.started = time.monotonic()
        self.study = study
        self.resolver = Resolver(study)
        design = expand(study, self.resolver, only)
        self.slots, self._places = design.slots, design.places
        self.seeds = _sliced_seeds(study, [value for name, value in only if name == "seed"])
        self.maker = TaskMaker(study.folder, precision)
        self.notes = [f"{label}: {note}" for label, data in self.resolver.datasets.items() for note in data.notes]
        self.notes += [*design.notes, *self._shifting_defaults()]
        self.entries: dict[str, Entry] = {}
        self.endings: dict[int, str] = {}

    @property
    def objectives(self) -> dict[str, str]:
        search = self.study.search
        return dict(search.objectives) if search and search.objectives else {f"val_{self.study.metric}": "maximize"}

    def enter(self, slot: Slot, configuration: Configuration, seeds: Sequence[int], **fields: Any) -> list[Cell]:
        """The configuration's cells, which from now on belong to the study."""
        analyses = fields.get("role") != "trial"
        cells = [self.maker.cell(configuration, seed, analyses) for seed in seeds]
        on_grid = {name: slot.labels[name] for name in self.study.grid_columns}
        entry = Entry(
            slot=slot.number,
            places=slot.places,
            labels=labels_of(self.study, configuration, slot.variant) | on_grid,
            points=slot.points,
            swept=slot.swept,
            method=configuration.method.name,
            dataset=configuration.dataset.reference,
            params=configuration.params,
            fingerprint=self.fingerprint(configuration, analyses),
            cells={cell.seed: cell.keys for cell in cells},
            **fields,
        )
        self.entries[entry.id] = entry
        return cells

    def enter_design(self) -> list[Cell]:
        """The cells of a study without a search."""
        references = {
            slot.number: None if slot.reference is None else f"{slot.reference}/design" for slot in self.slots
        }
        return [
            cell
            for slot in self.slots
            for cell in self.enter(slot, slot.configuration, self.seeds, reference=references[slot.number])
        ]

    def reachable(self, slots: Sequence[Slot] | None = None) -> list[Configuration]:
        """The slots' configurations and, in a search, each with one parameter at an end of its range or a choice."""
        found = []
        for slot in slots or self.slots:
            changes = [{name: value} for name, ends in corners(self.study, slot.variant).items() for value in ends]
            found += [slot.configuration, *(self.resolver.resolve({**slot.settings, **change}) for change in changes)]
        return [configuration for configuration in found if not configuration.problems]

    def embed_texts(self) -> None:
        """With every encoder that the study can reach, where that was not done before."""
        needing = {
            (c.dataset.label, c.params["text.encoder"]): c for c in self.reachable() if "text.encoder" in c.params
        }
        for (_, encoder), configuration in needing.items():
            dataset = configuration.dataset
            if not dataset.is_embedded(key := dataset.text_key(encoder)):
                dataset.arrays(key)

    def fingerprint(self, configuration: Configuration, analyses: bool = False) -> str:
        return digest(self.maker.cell(configuration, 0, analyses).keys)

    def manifest(self, command: Sequence[str], faults: dict[str, str]) -> Manifest:
        study = self.study
        space = {name: asdict(d) if isinstance(d, Range) else d for name, d in study.space.items()}
        params = {
            name: param for method in study.methods.values() for name in study.varied if (param := method.param(name))
        }
        return Manifest(
            name=study.name,
            created=datetime.now(UTC).isoformat(timespec="milliseconds"),
            command=shlex.join(command),
            folder=str(study.folder),
            document=study.document,
            description=study.description,
            metric=study.metric,
            columns=study.varied,
            grid=study.grid_columns,
            places=self._places,
            seeds=study.seeds,
            limits={name: [v for v in (p.at_least, p.at_most) if v is not None] for name, p in params.items()},
            report=study.report.model_dump(),
            sources=dict(self.maker.sources),
            versions=versions(),
            notes=self.notes,
            search=SearchNotes(space=space, objectives=self.objectives, endings=self.endings) if study.search else None,
            entries=list(self.entries.values()),
            faults=faults,
        )

    def _shifting_defaults(self) -> list[str]:
        """Defaults that change along with an axis would pass for that axis's effect."""
        seen: dict[tuple[str, str], dict[str, set[str]]] = {}
        for slot in self.slots:
            group = seen.setdefault((slot.labels["dataset"], slot.configuration.method.name), {})
            for name, default in slot.configuration.defaults.items():
                if name not in self.study.varied and not default.derived:
                    group.setdefault(name, set()).add(inline(default.value))
        shifting = {name: None for group in seen.values() for name, values in group.items() if len(values) > 1}
        note = f"these defaults change along with the axes, unless you fix them in `params`: {', '.join(shifting)}"
        return [note] if shifting else []


def _sliced_seeds(study: Study, wanted: Sequence[Any]) -> list[int]:
    seeds = [seed for value in wanted for seed in (value if isinstance(value, list) else [value])]
    if seeds and study.search:
        raise StudyError("--only seed: a search needs all its seeds. Slice it by a grid axis or a variant")
    for seed in seeds:
        if seed not in study.seeds:
            raise StudyError(f"--only seed={seed}: the study's seeds are {inline(study.seeds)}")
    return [seed for seed in study.seeds if seed in seeds] if seeds else study.seeds
