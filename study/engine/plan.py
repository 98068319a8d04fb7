"""What a run would do, without doing it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from study.cluster.capacity import local_capacity, requested
from study.design.blueprint import Blueprint
from study.design.expansion import corners
from study.design.tasks import Cell
from study.engine.blueprints import blueprint_for
from study.engine.memory import memory_problem, shared_bytes
from study.options import Options
from study.parcel import PlannedTask
from study.schedule.estimate import START_UP_SECONDS, WORKER_BYTES, Estimator
from study.schedule.rates import SERVER_CORE, measured_rates
from study.search.ladder import Ladder
from study.search.start import Starts
from study.spec.study import Study
from study.spec.yaml_file import inline
from study.store.manifest import Manifest
from study.store.records import Record
from study.store.store import Store
from study.store.study_folder import StudyFolder


@dataclass(frozen=True)
class StagePlan:
    tasks: int
    missing: int
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Plan:
    name: str
    configurations: int
    cells: int
    """For a search, about as many. A paused cell counts beside the whole one."""
    stored: int
    stages: dict[str, StagePlan]
    workers: int
    on_gpu: bool
    cpu_workers_beside: int
    """Beside those on GPUs, for the stages that cannot use one."""
    seconds: float
    worker_bytes: float
    shared_bytes: float
    """Beside the workers'."""
    defaults: dict[str, list[str]]
    """By their source."""
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class _Work:
    configurations: int
    cells: int
    stored: int
    runs: dict[str, float]
    """By key, how often a task must run. In a search, one task stands for those of many trials."""


def make_plan(study: Study, options: Options) -> Plan:
    blueprint, store = blueprint_for(study, options), Store(options.results)
    cells = _distinct(_search_samples(blueprint) if study.search else blueprint.design_cells())
    tasks = {task.key: task for cell in cells for task in cell.tasks}
    records = {key: record for key in tasks if (record := store.get(key))}
    work = _design_work(blueprint, cells, records, options.retry_failed)

    missing = [tasks[key] for key in work.runs]
    capacity = local_capacity(options, missing, requested(options, missing))
    estimator = Estimator(options.precision, SERVER_CORE if capacity.gpus else measured_rates())
    estimator.on_gpu = capacity.gpus > 0
    for key, record in records.items():
        if not record.error:
            estimator.learn(tasks[key], record)

    earlier = StudyFolder(options.results, study.name).latest()
    changed = _changed_sources(blueprint, earlier)
    search_notes: list[str] = []
    if study.search:
        starts = Starts(blueprint, store)
        work = _search_work(blueprint, cells, work, starts, estimator, capacity.gpus or capacity.cpu_workers)
        search_notes += starts.notes()
    seconds = {key: estimator.seconds(tasks[key]) * runs for key, runs in work.runs.items()}
    on_gpus = sum(each for key, each in seconds.items() if estimator.uses_gpu(tasks[key]))
    on_cores = sum(each for key, each in seconds.items() if not estimator.uses_gpu(tasks[key]))
    busiest_worker = max(on_cores / capacity.cpu_workers, on_gpus / max(capacity.gpus, 1))
    longest_cell = max(sum(estimator.seconds(task) for task in cell.tasks if task.key in work.runs) for cell in cells)
    return Plan(
        name=study.name,
        configurations=work.configurations,
        cells=work.cells,
        stored=work.stored,
        stages=_stage_plans(tasks.values(), work.runs, seconds),
        workers=capacity.gpu_workers or capacity.cpu_workers,
        on_gpu=estimator.on_gpu,
        cpu_workers_beside=capacity.cpu_workers if capacity.gpus and on_cores else 0,
        seconds=START_UP_SECONDS + max(busiest_worker, longest_cell) if busiest_worker else 0.0,
        worker_bytes=WORKER_BYTES + max(task.expected_bytes for task in tasks.values()),
        shared_bytes=shared_bytes(blueprint),
        defaults=_defaults(blueprint),
        notes=[
            *blueprint.notes,
            *search_notes,
            *filter(None, [capacity.note, memory_problem(blueprint, missing, estimator.on_gpu)]),
            *(f"{name} has changed since the last run" for name in changed),
            *dict.fromkeys(_caveats(cells, options)),
        ],
    )


def _distinct(cells: Iterable[Cell]) -> list[Cell]:
    return list({tuple(cell.keys.values()): cell for cell in cells}.values())


def _design_work(blueprint: Blueprint, cells: Sequence[Cell], records: Mapping[str, Record], retry: bool) -> _Work:
    finished = {key for key, record in records.items() if not record.error}
    given_up = set() if retry else records.keys() - finished
    open_cells = [
        cell
        for cell in cells
        if not finished.issuperset(cell.keys.values()) and given_up.isdisjoint(cell.keys.values())
    ]
    runs = {task.key: 1.0 for cell in open_cells for task in cell.tasks if task.key not in finished}
    return _Work(configurations=len(blueprint.slots), cells=len(cells), stored=len(cells) - len(open_cells), runs=runs)


def _search_work(
    blueprint: Blueprint, samples: Sequence[Cell], sampled: _Work, starts: Starts, estimator: Estimator, workers: int
) -> _Work:
    """Scales the work of the sampled cells to all the trials that are still to come."""
    study, searches = blueprint.study, len(blueprint.slots)
    assert study.search
    trials, cells, stored, whole_cells_left = 0, 0.0, 0, 0.0
    for slot in blueprint.slots:
        ladder, start = Ladder(blueprint, slot, estimator.seconds), starts.by_slot[slot.number]
        count = study.most_trials
        if start.ending:
            count = len(start.trials)
        elif study.search.timeout:
            affordable = ladder.trials_within((study.search.timeout - start.seconds) * workers / searches, count)
            count = min(len(start.trials) + affordable, count)
        work = ladder.work_from(0, count)
        own_stored = starts.stored_cells(slot)
        trials, cells, stored = trials + count, cells + max(work.cells, own_stored), stored + own_stored
        if not start.is_finished:
            whole_cells_left += max(1 - own_stored / work.cells, 0) * ladder.in_whole_cells(work)
    runs = {}
    for key, uses in Counter(key for cell in samples for key in cell.keys.values()).items():
        if uses == 1 or not whole_cells_left:  # what the sampled corners do not share, every trial needs anew
            runs[key] = whole_cells_left / len(samples)
        else:
            runs[key] = sampled.runs.get(key, 0.0)
    return _Work(configurations=trials, cells=round(cells), stored=stored, runs=runs)


def _stage_plans(
    tasks: Iterable[PlannedTask], runs: Mapping[str, float], seconds: Mapping[str, float]
) -> dict[str, StagePlan]:
    keys_by_stage = defaultdict(list)
    for task in tasks:
        keys_by_stage[task.stage].append(task.key)
    plans = {}
    for stage, keys in keys_by_stage.items():
        missing = round(sum(runs.get(key, 0) for key in keys))
        plans[stage] = StagePlan(max(len(keys), missing), missing, sum(seconds.get(key, 0) for key in keys))
    return plans


def _changed_sources(blueprint: Blueprint, earlier: Manifest | None) -> list[str]:
    before = earlier.sources if earlier else {}
    return [name for name, now in blueprint.maker.sources.items() if before.get(name, now) != now]


def _search_samples(blueprint: Blueprint) -> list[Cell]:
    """Cells at the two far corners of each search's space. They show its cost, and which stages its trials share."""
    study, cells = blueprint.study, []
    for slot in blueprint.slots:
        space = corners(study, slot.variant)
        for end in (0, -1):
            corner = blueprint.resolver.resolve({**slot.settings, **{name: ends[end] for name, ends in space.items()}})
            cells += blueprint.cells(slot.configuration if corner.problems else corner, study.seeds, analyses=False)
    return cells


def _defaults(blueprint: Blueprint) -> dict[str, list[str]]:
    found: dict[str, dict[str, None]] = {}
    for slot in blueprint.slots:
        for name, default in slot.configuration.defaults.items():
            shown = name if default.derived else f"{name}={inline(default.value)}"
            found.setdefault(default.source, {})[shown] = None
    return {source: list(names) for source, names in found.items()}


def _caveats(cells: list[Cell], options: Options) -> Iterator[str]:
    for cell in cells:
        for task in cell.tasks:
            if task.alone:
                yield from (f"{model.name} trains in packs of one" for model in task.own_models.values())
            if task.cost is None or task.function_code or task.own_models:
                yield f"the cost of the stage {task.stage} is a guess until some of it has run"
            if not all(map(cell.dataset.is_embedded, task.data.arrays.values())):
                yield f"the text of {cell.dataset.label} must first be embedded, once; that is not in the time"
    if options.cluster:
        yield "the time is for this machine, not for the cluster"
