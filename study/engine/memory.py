"""Whether a study fits in this machine's memory, and the settings with which it would."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping

from dglmodels.data.text_precision import HALF_PRECISION_FROM
from dglmodels.spec.costs import text_width
from dglmodels.spec.method import Stage
from dglmodels.spec.params import Param
from study.cluster.allotment import allotted_memory
from study.design.blueprint import Blueprint
from study.design.configuration import Configuration, Resolver
from study.design.expansion import Slot
from study.parcel import PlannedTask
from study.schedule.estimate import WORKER_BYTES
from study.spec.yaml_file import inline

_DRIVER_AND_RAY_BYTES = 700 << 20
_GB = 1 << 30


def shared_bytes(blueprint: Blueprint) -> float:
    """What a run needs beside its workers: the driver, Ray, and the data in Ray's store."""
    configurations = [slot.configuration for slot in blueprint.slots]
    with_text = {each.dataset for each in configurations if any(s.reads_text(each.params) for s in each.stages)}
    total = float(_DRIVER_AND_RAY_BYTES)
    for dataset in blueprint.resolver.datasets.values():
        info = dataset.info
        text_values = info.nodes * text_width(info) if dataset in with_text else 0
        total += 8 * info.edges + min(8 * info.filled, 4 * info.nodes * info.features)
        total += text_values * (2 if text_values > HALF_PRECISION_FROM else 4)
    return total


def memory_problem(blueprint: Blueprint, missing: Iterable[PlannedTask], has_gpu: bool) -> str | None:
    """Why one worker on this machine cannot train a configuration. A search's other trials may still fail alone."""
    memory, beside = allotted_memory(), shared_bytes(blueprint) + WORKER_BYTES
    on_cpu = (task for task in missing if not (has_gpu and task.gpu))
    stages = {task.stage for task in on_cpu if task.expected_bytes > memory - beside}
    if not stages:
        return None
    needs = _Needs(stages, memory - beside)
    slot = max(blueprint.slots, key=lambda slot: needs.excess(slot.configuration))
    if not (too_large := needs.too_large(slot.configuration)):
        return None
    stage = max(too_large, key=too_large.__getitem__)
    problem = (
        f"the stage {stage.name} on {slot.configuration.dataset.label} needs about "
        f"{(too_large[stage] + beside) / _GB:.1f} GB, and this machine gives {memory / _GB:.1f}"
    )
    if changes := _fitting_changes(slot, blueprint.resolver, needs):
        options = " ".join(f"--set {name}={inline(value)}" for name, value in changes.items())
        return f"{problem}. It would fit with {options}"
    return f"{problem}. No smaller setting makes it fit, so it needs a larger machine or a smaller graph"


class _Needs:
    """Of the stages with these names, against the `room` that one worker has."""

    def __init__(self, stages: Collection[str], room: float) -> None:
        self._stages, self._room = stages, room

    def too_large(self, configuration: Configuration) -> dict[Stage, float]:
        """With each one's bytes."""
        params, info = configuration.params, configuration.dataset.info
        costs = {each: each.cost(params, info) for each in configuration.stages if each.cost}
        return {
            stage: cost.memory
            for stage, cost in costs.items()
            if stage.name in self._stages and cost.memory > self._room
        }

    def excess(self, configuration: Configuration) -> float:
        return sum(size - self._room for size in self.too_large(configuration).values())


def _fitting_changes(slot: Slot, resolver: Resolver, needs: _Needs) -> dict[str, int] | None:
    """One setting at a time, each time the one that saves most. Batches go first, since they keep the model."""
    changes: dict[str, int] = {}
    configuration = slot.configuration

    def saving(settings: Iterable[tuple[str, int]]) -> list[tuple[dict[str, int], Configuration]]:
        steps = [changes | {name: value} for name, value in settings]
        resolved = [(step, resolver.resolve({**slot.settings, **step})) for step in steps]
        excess = needs.excess(configuration)
        return [(step, each) for step, each in resolved if not each.problems and needs.excess(each) < excess]

    while stages := needs.too_large(configuration):
        sizes = _sizes_read_by(stages, configuration)
        options = saving(_batches(sizes)) or saving(_halves(sizes))
        if not options:
            return None
        changes, configuration = min(options, key=lambda option: needs.excess(option[1]))
    return changes


def _sizes_read_by(stages: Collection[Stage], configuration: Configuration) -> dict[Param, int | None]:
    """The parameters that are whole numbers, with their values."""
    declared, values = configuration.method.params, configuration.params
    names = [name for name in values if any(stage.uses(name) for stage in stages)]
    return {declared[name]: values[name] for name in names if name in declared and declared[name].type is int}


def _batches(sizes: Mapping[Param, int | None]) -> Iterator[tuple[str, int]]:
    """A batch size is null for the whole graph, and lists the sizes that are worth a search."""
    for param, value in sizes.items():
        if value is None and isinstance(param.search, list):
            yield param.name, max(param.search)


def _halves(sizes: Mapping[Param, int | None]) -> Iterator[tuple[str, int]]:
    for param, value in sizes.items():
        if value and value // 2 >= max(param.at_least or 1, 1):
            yield param.name, value // 2
