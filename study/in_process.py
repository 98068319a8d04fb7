"""Cells in this process, without Ray or the store."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from study.design.tasks import Cell
from study.errors import RunError
from study.options import WorkerOptions
from study.parcel import Parcel
from study.store.records import Record, cell_metrics

if TYPE_CHECKING:
    from study.worker.execute import Executor


def run_cell(cell: Cell, options: WorkerOptions) -> dict[str, float]:
    """A stage's own exception is raised as it is."""
    from study.worker.execute import Executor

    executor = Executor(options, cell.dataset.arrays)
    records: dict[str, Record] = {}
    for task in cell.tasks:
        inputs = {key: records[key].tensors for key in task.inputs.values()}
        record = records[task.key] = executor.train(Parcel([task], inputs))[0]
        if record.error:
            raise RunError(f"{task.stage} failed: {record.error}")
    return cell_metrics(list(records.values()))


def run_packed(
    cells: Sequence[Cell], options: WorkerOptions, on_capture_failure: Callable[[str], None] | None = None
) -> dict[str, Record]:
    """Cells of one data set, in packs, as a worker trains them."""
    from study.worker.execute import Executor

    executor = Executor(options, cells[0].dataset.arrays)
    executor.on_capture_failure = on_capture_failure or executor.on_capture_failure
    return train_cells(executor, cells, {}, {})


def train_cells(
    executor: Executor, cells: Sequence[Cell], known: Mapping[str, Record], states: Mapping[str, bytes]
) -> dict[str, Record]:
    """Tasks that are `known` are not trained, and those with a state go on from it. It stops after a failed stage."""
    distinct = {task.key: task for cell in cells for task in cell.tasks}
    records = {key: known[key] for key in distinct if key in known}
    missing = [task for key, task in distinct.items() if key not in known]
    for _, tasks in groupby(sorted(missing, key=lambda task: (task.depth, task.pack_key)), lambda task: task.depth):
        parcel = Parcel(list(tasks), {key: record.tensors for key, record in records.items()}, states)
        records |= {record.key: record for record in executor.run(parcel)}
        if any(record.error for record in records.values()):
            break
    return records
