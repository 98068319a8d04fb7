"""Cells in this process, without Ray or the store: for a debugger, and for a user's own Tuner."""

from __future__ import annotations

import bdb
import pdb
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from study.design.blueprint import Blueprint
from study.design.tasks import Cell
from study.engine.options import Options
from study.errors import RunError, StudyError
from study.interface.output import uses_test_labels
from study.spec.study import load_study
from study.store.records import Result, cell_metrics
from study.usercode import own_traceback
from study.worker.job import Settings

_SHARED_KEPT = 32
_shared: dict[str, Result] = {}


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


def debug_first_cell(blueprint: Blueprint, options: Options) -> dict[str, float]:
    """All its stages run, stored or not. An exception opens pdb where it was raised."""
    cell = blueprint.maker.cell(blueprint.slots[0].configuration, blueprint.seeds[0])
    try:
        metrics = run_cell(cell, options.worker_settings)
    except (RunError, StudyError):
        raise
    except bdb.BdbQuit:
        raise RunError("the debugger was quit") from None
    except Exception as error:
        print(own_traceback(error), file=sys.stderr)
        pdb.post_mortem(error.__traceback__)
        raise RunError(f"the cell failed: {error!r}") from None
    return {name: value for name, value in metrics.items() if not uses_test_labels(name)}


def trainable(
    method: str, precision: str = "fast", test_scores: bool = False, **fixed: Any
) -> Callable[[dict[str, Any]], dict[str, float]]:
    """A Ray Tune trainable. Its config holds `dataset`, `seed` or `seeds`, and parameters; `fixed` holds more.

    It reports each metric's mean over the seeds, without the test scores unless asked. A reused worker keeps the
    earlier stages, such as a backbone, from one trial to the next.
    """
    folder = Path.cwd()

    def train(config: dict[str, Any]) -> dict[str, float]:
        return _train({"method": method, **fixed, **config}, folder, precision, test_scores)

    train.__name__ = "".join(filter(str.isalnum, method))
    return train


def _train(config: Mapping[str, Any], folder: Path, precision: str, test_scores: bool) -> dict[str, float]:
    params = dict(config)
    seed = params.pop("seed", 0)
    document: dict[str, Any] = {key: params.pop(key) for key in ("method", "dataset", "seeds") if key in params}
    # Tune runs a trial in a folder of its own, and paths were meant from the caller's.
    study = load_study({"seeds": [seed], **document, "params": params}, folder=folder)
    # A sampled parameter that cannot act in this trial is no mistake.
    blueprint = Blueprint(replace(study, inherited=set(study.base)), precision)
    rows = [run_cell(cell, Settings(precision=precision), _shared) for cell in blueprint.enter_design()]
    for key in list(_shared)[:-_SHARED_KEPT]:
        del _shared[key]
    return {name: fmean(row[name] for row in rows) for name in rows[0] if test_scores or not uses_test_labels(name)}
