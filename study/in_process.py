"""Cells in this process, without Ray or the store."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import groupby

from study.design.tasks import Cell
from study.errors import RunError
from study.options import WorkerOptions
from study.parcel import Parcel
from study.store.records import Record, cell_metrics


def run_cell(cell: Cell, options: WorkerOptions, kept: dict[str, Record] | None = None) -> dict[str, float]:
    """A stage's own exception is raised as it is. Earlier stages are taken from `kept`, and left there."""
    from study.worker.execute import Executor

    kept = {} if kept is None else kept
    executor = Executor(options, cell.dataset.arrays)
    records: dict[str, Record] = {}
    for task in cell.tasks:
        inputs = {key: records[key].tensors for key in task.inputs.values()}
        record = kept.pop(task.key) if task.key in kept else executor.train(Parcel([task], inputs))[0]
        records[task.key] = record
        if record.error:
            raise RunError(f"{task.stage} failed: {record.error}")
    kept.update({task.key: records[task.key] for task in cell.tasks[:-1]})
    return cell_metrics(list(records.values()))


def run_packed(
    cells: Sequence[Cell], options: WorkerOptions, on_capture_failure: Callable[[str], None] | None = None
) -> dict[str, Record]:
    """Cells of one data set, in packs, as a worker trains them. It stops after a stage that fails."""
    from study.worker.execute import Executor

    executor = Executor(options, cells[0].dataset.arrays)
    executor.on_capture_failure = on_capture_failure or executor.on_capture_failure
    distinct = {task.key: task for cell in cells for task in cell.tasks}
    in_order = sorted(distinct.values(), key=lambda task: (task.depth, task.pack_key))
    records: dict[str, Record] = {}
    for _, tasks in groupby(in_order, lambda task: task.depth):
        parcel = Parcel(list(tasks), {key: record.tensors for key, record in records.items()})
        records |= {record.key: record for record in executor.run(parcel)}
        if any(record.error for record in records.values()):
            break
    return records
