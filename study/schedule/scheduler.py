"""Which tasks are missing, which are ready, and what becomes of their records."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from study.design.tasks import Cell
from study.parcel import Parcel, PlannedTask
from study.schedule.campaign import Campaign, Rounds
from study.schedule.estimate import Backlog, Estimator
from study.schedule.ready import ReadyTasks
from study.store.records import OUT_OF_MEMORY, Record, cell_metrics
from study.store.store import Store
from study.usercode.discoveries import review

ATTEMPTS = 3
"""Of a task alone, when its worker is lost."""


@dataclass(slots=True)
class _Wait:
    """Something that happens when `missing` tasks have all settled."""

    missing: int
    then: Callable[[], None]


@dataclass
class Tally:
    cells: int = 0
    computed: int = 0
    reused: int = 0
    failed: int = 0
    tasks: Counter[str] = field(default_factory=Counter)
    """Those that ran, by stage."""
    devices: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """Where they ran, by stage."""

    @property
    def settled(self) -> int:
        return self.computed + self.reused + self.failed


class Scheduler:
    def __init__(
        self, store: Store, estimator: Estimator, retry_failed: bool = False, earlier_faults: Collection[str] = ()
    ) -> None:
        self.store, self.estimator = store, estimator
        self.tally = Tally()
        self.faults: dict[str, str] = {}
        """Transient failures by key. They are not stored, so the next run tries again."""
        self.on_failure: Callable[[Record], None] = lambda record: None
        self.unsettled: dict[str, PlannedTask] = {}
        self.backlog, self.ready = Backlog(estimator), ReadyTasks(estimator)
        self.working_since = 0.0
        """When the workers were started, by `time.monotonic`."""
        self._retry_failed, self._earlier_faults = retry_failed, earlier_faults
        self._tasks: dict[str, PlannedTask] = {}
        self._turns: dict[str, int] = {}
        self._records: dict[str, Record] = {}
        self._ran: set[str] = set()
        self._cells: set[tuple[str, ...]] = set()
        self._waits: dict[str, list[_Wait]] = defaultdict(list)
        self._lost: set[str] = set()
        self._lost_alone: Counter[str] = Counter()
        self._due: deque[Callable[[], None]] = deque()

    def start(self, campaigns: Sequence[Campaign]) -> None:
        self._due.extend(partial(self._advance, campaign.rounds()) for campaign in campaigns)
        self._drain()

    def start_cells(self, cells: Sequence[Cell]) -> None:
        """Without a campaign."""
        self.request(cells)
        self._drain()

    def request(self, cells: Sequence[Cell], turn: int = 0) -> None:
        """Have these trained, without waiting for them. Of the ready tasks, those of earlier turns go first."""
        for cell in cells:
            identity = tuple(task.key for task in cell.tasks)
            for task in cell.tasks:
                self._require(task, turn)
            if identity not in self._cells:
                self._cells.add(identity)
                self.tally.cells += 1
                self._after(identity, partial(self._count, cell))

    def restarted(self) -> Scheduler:
        """For a new plan in the same run. What has run so far still counts as computed."""
        fresh = Scheduler(self.store, self.estimator, self._retry_failed, self._earlier_faults)
        fresh.on_failure, fresh._ran = self.on_failure, self._ran
        fresh.tally = Tally(tasks=self.tally.tasks, devices=self.tally.devices)
        return fresh

    def metrics(self, cell: Cell) -> dict[str, float] | None:
        """Of a settled cell; None if it failed."""
        records = [self._records[task.key] for task in cell.tasks]
        return None if any(record.error for record in records) else cell_metrics(records)

    def has_run(self, cell: Cell) -> bool:
        """In this run, as opposed to being found in the store."""
        return cell.tasks[-1].key in self._ran

    def may_recover(self, cell: Cell) -> bool:
        """Whether it met a transient fault for the first time. A cell that does not fit in memory never will."""
        new = [self.faults[t.key] for t in cell.tasks if t.key in self.faults and t.key not in self._earlier_faults]
        return any(not fault.startswith(OUT_OF_MEMORY) for fault in new)

    def next_parcel(self, idle_workers: int, seconds: float, on_gpu: bool = False) -> Parcel | None:
        while tasks := self.ready.take(idle_workers, seconds, on_gpu):
            if parcel := self._load(tasks):
                return parcel
        return None

    def unfinished(self, parcel: Parcel) -> list[PlannedTask]:
        return [task for task in parcel.tasks if task.key in self.unsettled]

    def finish(self, record: Record) -> None:
        """Raises FilesDiscovered, and stores nothing, if the task's key lacks a file that it used."""
        if record.key not in self.unsettled:
            return
        task = self.unsettled[record.key]
        if record.accesses and (refusal := review(task.user_code, record.accesses)):
            record = Record(key=task.key, stage=task.stage, error=refusal, transient=True)
        if not record.error:
            self.estimator.learn(task, record)
        if record.transient:
            self.faults[record.key] = str(record.error)
        else:
            if task.pause and record.state and not (record.error or self.store.get(task.pause.whole_key)):
                self.store.put_checkpoint(task.pause.whole_key, record.state)
            self.store.put(record)
        self._ran.add(record.key)
        self.tally.tasks[record.stage] += 1
        if record.place:
            self.tally.devices[record.stage][record.device] += 1
        self._settle(record)
        self._drain()

    def give_back(self, parcel: Parcel) -> None:
        """Its worker could not begin."""
        for task in self.unfinished(parcel):
            self.ready.add(task, self._turns[task.key])

    def lose(self, parcel: Parcel, cause: str) -> None:
        """Its worker died. What it had not finished runs again: whole, and after that in halves, since a task may be
        what kills the worker.
        """
        tasks = self.unfinished(parcel)
        keys = {task.key for task in tasks}
        was_lost_before = keys <= self._lost
        self._lost |= keys
        if len(tasks) == 1:
            self._lose_alone(tasks[0], cause)
        elif tasks and was_lost_before:
            self.ready.add_together(tasks[: len(tasks) // 2])
            self.ready.add_together(tasks[len(tasks) // 2 :])
        elif tasks:
            self.ready.add_together(tasks)

    def _lose_alone(self, task: PlannedTask, cause: str) -> None:
        self._lost_alone[task.key] += 1
        if self._lost_alone[task.key] < ATTEMPTS:
            self.ready.add_together([task])
            return
        error = f"its worker was lost {ATTEMPTS} times: {cause}"
        self.finish(Record(key=task.key, stage=task.stage, error=error, transient=True))

    def _advance(self, rounds: Rounds) -> None:
        cells = next(rounds, None)
        if cells is not None:
            self.request(cells)
            self._after([task.key for cell in cells for task in cell.tasks], partial(self._advance, rounds))

    def _count(self, cell: Cell) -> None:
        if any(self._records[task.key].error for task in cell.tasks):
            self.tally.failed += 1
        elif self.has_run(cell):
            self.tally.computed += 1
        else:
            self.tally.reused += 1

    def _require(self, task: PlannedTask, turn: int) -> None:
        if task.key in self._tasks:
            return
        self._tasks[task.key], self._turns[task.key] = task, turn
        record = self.store.get(task.key)
        if record and not (record.error and self._retry_failed):
            self._settle(record)
        else:
            self._schedule(task)

    def _schedule(self, task: PlannedTask) -> None:
        self.unsettled[task.key] = task
        self.backlog.add(task)
        self._after(task.inputs.values(), partial(self._release, task))

    def _release(self, task: PlannedTask) -> None:
        failed = next((self._records[key] for key in task.inputs.values() if self._records[key].error), None)
        if failed:
            self._settle(Record(key=task.key, stage=task.stage, error=failed.error), report=False)
        else:
            self.ready.add(task, self._turns[task.key])

    def _load(self, tasks: Sequence[PlannedTask]) -> Parcel | None:
        """None if an input turns out to be damaged. It is then computed again, and the tasks wait for it."""
        sources = {key: self._tasks[key] for task in tasks for key in task.inputs.values()}
        inputs = {key: content for key in sources if (content := self.store.tensors(key)) is not None}
        if len(inputs) == len(sources):
            saved = {task.key: state for task in tasks if (state := self.store.checkpoint(task.key))}
            return Parcel(tasks, inputs, saved)
        for key in sources.keys() - inputs.keys() - self.unsettled.keys():
            if not self._records[key].error:
                self._schedule(sources[key])
        for task in tasks:
            self._after(task.inputs.values(), partial(self._release, task))
        self._drain()
        return None

    def _settle(self, record: Record, report: bool = True) -> None:
        if task := self.unsettled.pop(record.key, None):
            self.backlog.remove(task)
        self._records[record.key] = record.brief()
        if record.error and report:
            self.on_failure(record)
        for wait in self._waits.pop(record.key, ()):
            wait.missing -= 1
            if not wait.missing:
                self._due.append(wait.then)

    def _after(self, awaited: Iterable[str], then: Callable[[], None]) -> None:
        keys = {key for key in awaited if key in self.unsettled}
        wait = _Wait(len(keys), then)
        for key in keys:
            self._waits[key].append(wait)
        if not keys:
            self._due.append(then)

    def _drain(self) -> None:
        while self._due:
            self._due.popleft()()
