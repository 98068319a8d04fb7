"""Cells in this process, without Ray or the store."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import groupby

from study.design.tasks import Cell
from study.errors import RunError
from study.store.records import Result, cell_metrics
from study.worker.job import Settings


def run_cell(cell: Cell, settings: Settings, kept: dict[str, Result] | None = None) -> dict[str, float]:
    """A stage's own exception is raised as it is. Earlier stages are taken from `kept`, and left there."""
    from study.worker.execute import Executor, Materials

    kept = {} if kept is None else kept
    executor = Executor(settings, cell.tasks[0].dataset.arrays)
    results: dict[str, Result] = {}
    for task in cell.tasks:
        inputs = {source.key: results[source.key].tensors for source in task.inputs}
        result = kept.pop(task.key) if task.key in kept else executor.train([task.job], Materials(inputs))[0]
        results[task.key] = result
        if result.record.error:
            raise RunError(f"{task.job.stage} failed: {result.record.error}")
    kept.update({task.key: results[task.key] for task in cell.tasks[:-1]})
    return cell_metrics([result.record for result in results.values()])


def run_packed(
    cells: Sequence[Cell], settings: Settings, on_capture_failure: Callable[[str], None] | None = None
) -> dict[str, Result]:
    """Cells of one data set, in packs, as a worker trains them. It stops after a stage that fails."""
    from study.worker.execute import Executor, Materials

    tasks = {task.key: task for cell in cells for task in cell.tasks}.values()
    memory = {task.key: task.cost.memory for task in tasks if task.cost}
    executor = Executor(settings, cells[0].tasks[0].dataset.arrays)
    executor.on_capture_failure = on_capture_failure or executor.on_capture_failure
    results: dict[str, Result] = {}
    for _, stage in groupby(sorted(tasks, key=lambda task: (task.depth, task.job.shape)), lambda task: task.depth):
        materials = Materials({key: result.tensors for key, result in results.items()}, memory=memory)
        results |= {result.record.key: result for result in executor.run([task.job for task in stage], materials)}
        if any(result.record.error for result in results.values()):
            break
    return results
