"""A cell in this process, without Ray or the store."""

from __future__ import annotations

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
