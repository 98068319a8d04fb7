"""The configurations of a study's designs, and what each is compared with."""

from __future__ import annotations

import random
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from dglmodels.errors import did_you_mean
from dglmodels.spec.config import Config
from dglmodels.spec.params import Range
from study.data.dataset import label_of
from study.design.configuration import Configuration, Resolver
from study.errors import StudyError
from study.spec.document import SELECTORS
from study.spec.study import Study
from study.spec.yaml_file import inline

Coordinates = dict[str, Any]
"""A value for each column that a study varies."""


@dataclass
class Slot:
    """A configuration's place in the design. In a search, it is the base of one search."""

    number: int
    settings: Config
    configuration: Configuration
    coordinates: Coordinates
    """A parameter that cannot act is None."""
    points: list[Coordinates]
    """The grid points that it stands in: several, where an axis cannot act on it."""
    reference: int | None
    swept: list[str] = field(default_factory=list)
    """The sensitivity curves that it lies on."""
    aliases: dict[str, list[Any]] = field(default_factory=dict)
    """Further values of an axis that come to this configuration."""
    places: int = 0
    """How many of the design's places it fills."""

    @property
    def variant(self) -> str | None:
        return self.coordinates.get("variant")

    def fill_place(self, point: Config, swept: Sequence[str], coordinates: Coordinates) -> None:
        """Note one more place of the design that comes to this configuration."""
        self.places += 1
        shown = {name: label_of(value) if name == "dataset" else value for name, value in point.items()}
        if shown not in self.points:
            self.points.append(shown)
        self.swept += [name for name in swept if name not in self.swept]
        for name, value in coordinates.items():
            if value not in (self.coordinates[name], None, *self.aliases.get(name, ())):
                self.aliases.setdefault(name, []).append(value)


@dataclass(frozen=True)
class Design:
    slots: list[Slot]
    notes: list[str]
    places: int
    """In the whole study, also where this is a slice."""


def coordinates_of(study: Study, configuration: Configuration, variant: str | None) -> Coordinates:
    return {name: variant if name == "variant" else configuration.value(name) for name in study.varied}


def space_of(study: Study, variant: str | None) -> dict[str, Range | list[Any]]:
    """A key that a variant fixes leaves its search space."""
    return {name: given for name, given in study.space.items() if name not in study.ablation.get(variant or "", {})}


def corners(study: Study, variant: str | None) -> dict[str, list[Any]]:
    """Each searched parameter's choices, or the ends of its range."""
    return {name: [d.low, d.high] if isinstance(d, Range) else d for name, d in space_of(study, variant).items()}


def expand(study: Study, resolver: Resolver, only: Sequence[tuple[str, Any]] = ()) -> Design:
    """With `only`, a slice. Its slots keep the numbers that they have in the whole study."""
    wanted = _slice_values(study, only)
    slots: dict[str, Slot] = {}
    first_of_dataset: dict[str, int] = {}
    problems: list[str] = []
    acting: set[str] = set()
    not_overridden: set[str] = set()
    number = -1
    for point in _grid_points(study):
        reference = None
        for variant, swept, changes in _within_point(study):
            number += 1
            settings = {**study.base, **point, **changes}
            if _excluded({"dataset": label_of(settings["dataset"])}, wanted):
                continue  # before its data is loaded
            configuration = resolver.resolve(settings)
            in_trials = _acting_in_space(study, resolver, settings, variant)
            acting |= configuration.given | in_trials
            not_overridden |= (configuration.given | in_trials) - changes.keys()
            # An axis that cannot act on a search's base still tells searches apart if it acts on their trials.
            coordinates = coordinates_of(study, configuration, variant) | {
                n: settings[n] for n in point if n in in_trials
            }
            identity = _identity(coordinates, configuration, in_trials)
            if identity not in slots:
                if not (study.ablation or study.sensitivity or study.search):
                    reference = first_of_dataset.setdefault(coordinates["dataset"], number)
                compared = None if reference == number else reference
                slots[identity] = Slot(number, settings, configuration, coordinates, [], compared)
                where = ", ".join(f"{name}={inline(v)}" for name, v in coordinates.items() if v is not None)
                problems += [f"{study.source}: {problem} (at {where})" for problem in configuration.problems]
            slot = slots[identity]
            reference = slot.number if reference is None else reference
            slot.fill_place(point, swept, coordinates)
    refusals, notes = ([], []) if "dataset" in wanted else _unused(study, slots.values(), acting, not_overridden)
    if problems or refusals:
        raise StudyError(*problems, *refusals)
    kept = [slot for slot in slots.values() if _in_slice(slot, wanted)]
    if not kept:
        raise StudyError(f"--only {' '.join(f'{k}={inline(v)}' for k, v in only)}: no configuration matches")
    return Design(kept, [*notes, *dict.fromkeys(_merged_values(kept))], number + 1)


def _identity(coordinates: Coordinates, configuration: Configuration, in_trials: set[str]) -> str:
    """Places of the design with one identity share a slot.

    An indirect parameter, such as `distill.ratio`, is left out: the values that follow from it tell places apart. It
    counts itself only as an axis of a search, where it may also act on the trials.
    """
    params = configuration.method.params
    indirect = {name for name in params if params[name].indirect and not (name in in_trials and name in coordinates)}
    direct_coordinates = [(name, value) for name, value in coordinates.items() if name not in indirect]
    direct_params = sorted((name, value) for name, value in configuration.params.items() if name not in indirect)
    stages = [stage.name for stage in configuration.stages]
    return repr((direct_coordinates, direct_params, configuration.method.name, stages))


def _merged_values(slots: Sequence[Slot]) -> Iterator[str]:
    for slot in slots:
        for name, aliases in slot.aliases.items():
            values = ", ".join(inline(value) for value in (slot.coordinates[name], *aliases))
            yield f"on {slot.coordinates['dataset']}, {name} = {values} come to one configuration, which is shown once"


def _unused(
    study: Study, slots: Collection[Slot], acting: set[str], not_overridden: set[str]
) -> tuple[list[str], list[str]]:
    """Refusals and notes for the values that the study gives and that never act."""
    refusals, notes = [], []
    for name in dict.fromkeys([*study.base, *study.varied]):
        if name in (*SELECTORS, "variant"):
            continue
        if name not in acting and name in study.inherited and name not in study.varied:
            notes.append(f"{name}, from the extended file, cannot act here")
        elif name not in acting:
            switches = next(filter(None, (slot.configuration.switches(name) for slot in slots)), {})
            cause = ", ".join(f"{key}={inline(value)}" for key, value in switches.items())
            refusals.append(
                f"{study.source}: {name} cannot act in any configuration of this study. "
                f"Remove it, or change {cause or 'what switches it off'}"
            )
        elif name not in not_overridden and name in study.grid_columns:
            refusals.append(f"{study.source}: the axis {name} is never used, because the variants set it")
        elif name not in not_overridden and name in study.base:
            notes.append(f"{name}={inline(study.base[name])} is never used, because the variants set it")
    return refusals, notes


def _in_slice(slot: Slot, wanted: dict[str, list[Any]]) -> bool:
    """A slot belongs to the slices of all its grid points, even if it ignores or overrides the sliced axis."""
    own = {"method": slot.configuration.method.name, "dataset": slot.coordinates["dataset"]}
    return any(not _excluded(slot.coordinates | point | own, wanted) for point in slot.points)


def _grid_points(study: Study) -> Iterator[dict[str, Any]]:
    axes = [
        [dict(zip(option, values)) for option in axis for values in product(*option.values())]
        for axis in study.axes.values()
    ]
    for parts in product(*axes):
        yield {name: value for part in parts for name, value in part.items()}


def _within_point(study: Study) -> Iterator[tuple[str | None, list[str], Config]]:
    """Each configuration's variant name, swept parameters and changes. The reference comes first."""
    if study.ablation:
        yield from ((name, [], changes) for name, changes in study.ablation.items())
        return
    yield None, list(study.sensitivity), {}
    for name, values in study.sensitivity.items():
        yield from ((None, [name], {name: value}) for value in values)


def _acting_in_space(study: Study, resolver: Resolver, base: Config, variant: str | None) -> set[str]:
    """The given parameters that act somewhere in the search space, found by trying its corners."""
    space = corners(study, variant)
    if not space:
        return set()
    rng, acting = random.Random(0), set[str]()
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


def _excluded(coordinates: Coordinates, wanted: dict[str, list[Any]]) -> bool:
    return any(
        name in coordinates and inline(coordinates[name]) not in map(inline, values) for name, values in wanted.items()
    )
