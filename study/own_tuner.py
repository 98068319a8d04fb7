"""A trainable for a user's own Tuner."""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from dataclasses import replace
from math import ceil
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar

from ray import tune

from dglmodels.spec.output import uses_test_labels
from study.data.python_values import as_file_values
from study.design.blueprint import Blueprint
from study.design.tasks import Cell
from study.errors import RunError, StudyError
from study.in_process import train_cells
from study.options import WorkerOptions
from study.spec.study import load_study
from study.store.records import Record, cell_metrics

_USUAL_REPORTS = 10
_SHARED_KEPT = 32
_shared: dict[str, Record] = {}
"""The stages before the reported one, such as a backbone, for the next trial in this process."""


def trainable(
    method: str, precision: str = "fast", test_scores: bool = False, report_every: int | None = None, **fixed: Any
) -> type[tune.Trainable]:
    """A Ray Tune trainable. Its config holds `dataset`, `seed` or `seeds`, and parameters; `fixed` holds more.

    Each step trains `report_every` epochs, by default a tenth of them. It reports `epoch` and each metric's mean over
    the seeds, without the test scores unless asked.
    """
    if report_every is not None and report_every < 1:
        raise StudyError(f"report_every={report_every}: must be at least 1")
    attributes = {
        "fixed": {"method": method, **fixed},
        "folder": Path.cwd(),  # Tune runs a trial in a folder of its own, and paths were meant from the caller's
        "options": WorkerOptions(precision=precision),
        "test_scores": test_scores,
        "report_every": report_every,
    }
    return type("".join(filter(str.isalnum, method)), (_CellTrainable,), attributes)


class _CellTrainable(tune.Trainable):
    """It steps through the last stage that can be paused. Earlier ones train whole, and later ones at every step."""

    fixed: ClassVar[Mapping[str, Any]]
    folder: ClassVar[Path]
    options: ClassVar[WorkerOptions]
    test_scores: ClassVar[bool]
    report_every: ClassVar[int | None]

    def setup(self, config: dict[str, Any]) -> None:
        from study.worker.execute import Executor

        self._blueprint = _blueprint_of({**self.fixed, **config}, self.folder, self.options.precision)
        self._configuration = self._blueprint.slots[0].configuration
        self._executor = Executor(self.options, self._configuration.dataset.arrays)
        self._stage = next((stage for stage in reversed(self._configuration.stages) if stage.epochs), None)
        self._epochs = self._configuration.params[self._stage.epochs or ""] if self._stage else 0
        self._epoch = 0
        self._states: dict[int, bytes] = {}
        """By seed."""

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.setup(new_config)
        return True

    def step(self) -> dict[str, Any]:
        self._epoch = min(self._epoch + (self.report_every or ceil(self._epochs / _USUAL_REPORTS)), self._epochs)
        is_done = self._epoch == self._epochs
        pauses = {self._stage.name: self._epoch} if self._stage else {}
        cells = self._blueprint.cells(self._configuration, self._blueprint.seeds, is_done, pauses)
        records = self._train(cells)
        rows = [cell_metrics([records[task.key] for task in cell.tasks]) for cell in cells]
        names = [name for name in rows[0] if self.test_scores or not uses_test_labels(name)]
        return {name: fmean(row[name] for row in rows) for name in names} | {"epoch": self._epoch, "done": is_done}

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        Path(checkpoint_dir, "training.pickle").write_bytes(pickle.dumps((self._epoch, self._states)))

    def load_checkpoint(self, checkpoint: Any) -> None:
        self._epoch, self._states = pickle.loads(Path(checkpoint, "training.pickle").read_bytes())

    def _train(self, cells: list[Cell]) -> dict[str, Record]:
        keys = {cell.seed: cell.keys[self._stage.name] for cell in cells} if self._stage else {}
        states = {key: self._states[seed] for seed, key in keys.items() if seed in self._states}
        records = train_cells(self._executor, cells, _shared, states)
        for record in records.values():
            if record.error:
                raise RunError(f"{record.stage} failed: {record.traceback or record.error}")
        # The last step leaves no state. A trial that is restored after it repeats that step.
        self._states |= {seed: state for seed, key in keys.items() if (state := records[key].state)}
        for cell in cells:
            for task in cell.tasks[:-1]:
                if task.key in keys.values():
                    break
                _shared.pop(task.key, None)
                _shared[task.key] = records[task.key]
        for key in list(_shared)[: -max(_SHARED_KEPT, len(records))]:
            del _shared[key]
        return records


def _blueprint_of(config: Mapping[str, Any], folder: Path, precision: str) -> Blueprint:
    params = as_file_values(config)
    seed = params.pop("seed", 0)
    document: dict[str, Any] = {
        key: params.pop(key) for key in ("method", "dataset", "seeds", "metric") if key in params
    }
    params.setdefault("data.test_seed", 0)  # as in any search
    study = load_study({"seeds": [seed], **document, "params": params}, folder=folder)
    # A sampled parameter that cannot act in this trial is no mistake.
    return Blueprint(replace(study, inherited=set(study.base)), precision)
