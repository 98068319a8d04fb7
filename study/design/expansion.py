"""The configurations of a study's designs, and what each is compared with."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from study.data.dataset import label_of
from study.design.configuration import Configuration, Resolver, Settings
from study.errors import StudyError, did_you_mean
from study.interface.params import Range
from study.spec.document import SELECTORS
from study.spec.study import Study
from study.spec.yaml_file import inline

Labels = dict[str, Any]


@dataclass
class Slot:
    """A configuration's place in the design. In a search, it is the base of one search."""

    number: int
    settings: Settings
    configuration: Configuration
    labels: Labels
    """The varied columns. A parameter that cannot act is None."""
    points: list[Labels]
    """The grid points that it stands in: several, where an axis cannot act on it."""
    reference: int | None
    swept: list[str] = field(default_factory=list)
    """The sensitivity curves that it lies on."""

    @property
    def variant(self) -> str | None:
        return self.labels.get("variant")


@dataclass(frozen=True)
class Design:
    slots: list[Slot]
    notes: list[str]


def labels_of(study: Study, configuration: Configuration, variant: str | None) -> Labels:
    return {name: variant if name == "variant" else configuration.value(name) for name in study.varied}


def space_of(study: Study, variant: str | None) -> dict[str, Range | list[Any]]:
    """A key that a variant fixes leaves its search space."""
    return {name: given for name, given in study.space.items() if name not in study.ablation.get(variant or "", {})}


def corners(study: Study, variant: str | None) -> dict[str, list[Any]]:
    """Each searched parameter's choices, or the ends of its range."""
    return {name: [d.low, d.high] if isinstance(d, Range) else d for name, d in space_of(study, variant).items()}


def expand(study: Study, resolver: Resolver, only: Sequence[tuple[str, Any]] = ()) -> Design:
    """With `only`, a slice. Its slots keep the numbers that they have in the whole study."""
    columns = study.varied
    wanted = _slice_values(study, only)
    slots: dict[str, Slot] = {}
    first_of_dataset: dict[str, int] = {}
    problems: list[str] = []
    acting: set[str] = set()
    number = -1
    for point in _grid_points(study):
        reference = None
        for variant, swept, changes in _within_point(study):
            number += 1
            settings = {**study.base, **point, **changes}
            if _excluded({"dataset": label_of(settings["dataset"])}, wanted):
                continue  # before its data is loaded
            configuration = resolver.resolve(settings)
            labels = labels_of(study, configuration, variant)
            identity = repr(
                (variant, labels["dataset"], configuration.method.name, sorted(configuration.params.items()))
            )
            if identity not in slots:
                if not (study.ablation or study.sensitivity or study.search):
                    reference = first_of_dataset.setdefault(labels["dataset"], number)
                compared = None if reference == number else reference
                slots[identity] = Slot(number, settings, configuration, labels, [], compared)
                where = ", ".join(f"{name}={inline(v)}" for name, v in labels.items() if v is not None)
                problems += [f"{study.source}: {problem} (at {where})" for problem in configuration.problems]
                acting |= configuration.given | _acting_in_space(study, resolver, settings, variant, acting)
            slot = slots[identity]
            reference = slot.number if reference is None else reference
            shown = {name: label_of(value) if name == "dataset" else value for name, value in point.items()}
            slot.points += [shown] if shown not in slot.points else []
            slot.swept += [name for name in swept if name not in slot.swept]

    idle = [name for name in [*study.base, *columns] if name not in {*acting, *SELECTORS, "variant"}]
    if "dataset" not in wanted:
        refused = [name for name in idle if name not in study.inherited or name in columns]
        rule = "cannot act in any configuration of this study. Remove it, or change what switches it off"
        problems += [f"{study.source}: {name} {rule}" for name in refused]
    if problems:
        raise StudyError(*problems)
    notes = [f"{name}, from the extended file, cannot act here" for name in idle if name in study.inherited]
    kept = [s for s in slots.values() if any(not _excluded(s.labels | _active(s, p), wanted) for p in s.points)]
    if not kept:
        raise StudyError(f"--only {' '.join(f'{k}={inline(v)}' for k, v in only)}: no configuration matches")
    return Design(kept, notes)


def _active(slot: Slot, point: Labels) -> Labels:
    """A slot that an axis cannot act on belongs to the slice of each of that axis's values."""
    return {name: value for name, value in point.items() if slot.labels[name] is None}


def _grid_points(study: Study) -> Iterator[dict[str, Any]]:
    axes = [
        [dict(zip(option, values)) for option in axis for values in product(*option.values())]
        for axis in study.axes.values()
    ]
    for parts in product(*axes):
        yield {name: value for part in parts for name, value in part.items()}


def _within_point(study: Study) -> Iterator[tuple[str | None, list[str], Settings]]:
    """Each configuration's variant name, swept parameters and changes. The reference comes first."""
    if study.ablation:
        yield from ((name, [], changes) for name, changes in study.ablation.items())
        return
    yield None, list(study.sensitivity), {}
    for name, values in study.sensitivity.items():
        yield from ((None, [name], {name: value}) for value in values)


def _acting_in_space(
    study: Study, resolver: Resolver, base: Settings, variant: str | None, known: set[str]
) -> set[str]:
    """The given parameters that act somewhere in the search space, found by trying its corners."""
    space = corners(study, variant)
    if not space:
        return set()
    rng, acting = random.Random(0), set(known)
    for _ in range(200):
        acting |= resolver.resolve({**base, **{name: rng.choice(values) for name, values in space.items()}}).given
        if acting | set(SELECTORS) >= {*space, *base}:
            break
    return acting


def _slice_values(study: Study, only: Sequence[tuple[str, Any]]) -> dict[str, list[Any]]:
    known = [*(name for name in study.varied if name not in study.space), "method", "seed"]
    wanted: dict[str, list[Any]] = {}
    for name, value in only:
        if name not in known:
            raise StudyError(f"--only {name}: the study has no such axis.{did_you_mean(name, known)}")
        wanted.setdefault(name, []).extend(value if isinstance(value, list) else [value])
    return wanted


def _excluded(labels: Labels, wanted: dict[str, list[Any]]) -> bool:
    return any(name in labels and inline(labels[name]) not in map(inline, values) for name, values in wanted.items())
