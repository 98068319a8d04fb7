"""What a run would do, without doing it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from study.cluster.capacity import local_capacity, requested
from study.design.blueprint import Blueprint
from study.design.expansion import corners
from study.design.tasks import Cell
from study.engine.estimate import START_UP_SECONDS, WORKER_BYTES, Estimator
from study.engine.options import Options
from study.interface.params import is_code
from study.spec.study import Study
from study.spec.yaml_file import inline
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
    """For a search, the most that there can be."""
    stored: int
    stages: dict[str, StagePlan]
    workers: int
    on_gpu: bool
    cpu_workers_beside: int
    """Beside those on GPUs, for the stages that cannot use one."""
    seconds: float
    worker_bytes: float
    defaults: dict[str, list[str]]
    """By their source."""
    notes: list[str]


def make_plan(study: Study, options: Options) -> Plan:
    blueprint, store = Blueprint(study, options.precision, options.only), Store(options.results)
    earlier = StudyFolder(options.results, study.name).latest()
    cells = _search_samples(blueprint) if study.search else blueprint.enter_design()
    cells = list({tuple(cell.keys.values()): cell for cell in cells}.values())
    tasks = {task.key: task for cell in cells for task in cell.tasks}
    records = {key: store.get(key) for key in tasks}
    failed = {key for key, record in records.items() if record and record.error and not options.retry_failed}
    have = {key for key, record in records.items() if record and not record.error}
    open_cells = [cell for cell in cells if not (have.issuperset(cell.keys.values()) or failed & {*cell.keys.values()})]
    missing = {task.key for cell in open_cells for task in cell.tasks} - have
    total, stored, configurations = len(cells), len(cells) - len(open_cells), len(blueprint.slots)

    to_run = [tasks[key] for key in missing]
    capacity = local_capacity(options, to_run, requested(options, to_run))
    estimator = Estimator(options.precision)
    estimator.on_gpu = capacity.gpus > 0
    for key, record in records.items():
        if record and key in have:
            estimator.learn(tasks[key], record)
    repeats = dict.fromkeys(tasks, 1.0)
    changed = [n for n, now in blueprint.maker.sources.items() if earlier and earlier.sources.get(n, now) != now]
    if search := study.search:
        each = search.most_cells(len(study.seeds))
        total, configurations = each * len(blueprint.slots), search.trials * len(blueprint.slots)
        continued = earlier and not changed and _steering(earlier.document) == _steering(study.document)
        kept = earlier.entries if earlier and continued else []
        stored = min(total, sum(all(map(store.get, keys.values())) for entry in kept for keys in entry.cells.values()))
        finished = earlier and earlier.document == study.document and any(e.role == "winner" for e in kept)
        uses = Counter(key for cell in cells for key in cell.keys.values())
        # A task that the sampled corners do not share is needed anew by every trial.
        share = 0 if finished else (total - stored) / len(cells)
        repeats = {key: share if uses[key] == 1 else float(key in missing and not finished) for key in tasks}
        missing = set(tasks)

    stages = {}
    for name in dict.fromkeys(task.job.stage for task in tasks.values()):
        own = [task for task in tasks.values() if task.job.stage == name]
        due = [task for task in own if task.key in missing]
        needed = round(sum(repeats[task.key] for task in due))
        stages[name] = StagePlan(max(len(own), needed), needed, sum(estimator.seconds(t) * repeats[t.key] for t in due))
    work = {False: 0.0, True: 0.0}  # by whether it is a GPU's
    for key in missing:
        work[estimator.uses_gpu(tasks[key])] += estimator.seconds(tasks[key]) * repeats[key]
    busiest = max(work[False] / capacity.cpu_workers, work[True] / max(capacity.gpus, 1))
    chain = max(sum(estimator.seconds(task) for task in cell.tasks if task.key in missing) for cell in cells)
    notes = [
        *blueprint.notes,
        *filter(None, [capacity.note]),
        *(f"{name} has changed since the last run" for name in changed),
        *dict.fromkeys(_caveats(cells, options)),
    ]
    return Plan(
        name=study.name,
        configurations=configurations,
        cells=total,
        stored=stored,
        stages=stages,
        workers=capacity.gpu_workers or capacity.cpu_workers,
        on_gpu=estimator.on_gpu,
        cpu_workers_beside=capacity.cpu_workers if capacity.gpus and work[False] else 0,
        seconds=START_UP_SECONDS + max(busiest, chain) if busiest else 0.0,
        worker_bytes=WORKER_BYTES + max((task.cost.memory for task in tasks.values() if task.cost), default=0),
        defaults=_defaults(blueprint),
        notes=notes,
    )


def _steering(document: dict[str, Any]) -> dict[str, Any]:
    """A study without the keys that leave its search's course as it is."""
    free = ("trials", "confirm_seeds", "timeout", "report", "description", "extends")
    search = {key: value for key, value in document.get("search", {}).items() if key not in free}
    return {key: value for key, value in document.items() if key not in free} | {"search": search}


def _search_samples(blueprint: Blueprint) -> list[Cell]:
    """Cells at the two far corners of each search's space. They show its cost, and which stages its trials share."""
    study, cells = blueprint.study, []
    for slot in blueprint.slots:
        space = corners(study, slot.variant)
        for end in (0, -1):
            corner = blueprint.resolver.resolve({**slot.settings, **{name: v[end] for name, v in space.items()}})
            configuration = slot.configuration if corner.problems else corner
            cells += [blueprint.maker.cell(configuration, seed, analyses=False) for seed in study.seeds]
    return cells


def _defaults(blueprint: Blueprint) -> dict[str, list[str]]:
    found: dict[str, dict[str, None]] = {}
    for slot in blueprint.slots:
        for name, default in slot.configuration.defaults.items():
            shown = name if default.derived else f"{name}={inline(default.value)}"
            found.setdefault(default.source, {})[shown] = None
    return {source: list(names) for source, names in found.items()}


def _caveats(cells: list[Cell], options: Options) -> Iterator[str]:
    for task in (task for cell in cells for task in cell.tasks):
        where = "" if task.job.gpu else ", on the CPU: the installed DGL has no CUDA"
        for value in filter(is_code, task.job.params.values()):
            yield f"{value} trains in packs of one{where}"
        if task.cost is None or task.job.files:
            yield f"the cost of the stage {task.job.stage} is a guess until some of it has run"
        if not all(map(task.dataset.is_embedded, task.job.data.arrays.values())):
            yield f"the text of {task.dataset.label} must first be embedded, once; that is not in the time"
    if options.cluster:
        yield "the time is for this machine, not for the cluster"
