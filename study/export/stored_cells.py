"""A finished configuration's cells, opened again in this process."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from dglmodels.spec.method import Stage
from dglmodels.task import Task
from study.design.configuration import Resolver
from study.design.tasks import TaskMaker
from study.errors import StudyError
from study.export.earlier_reading import dataset_as_trained
from study.options import WorkerOptions
from study.parcel import Parcel, PlannedTask
from study.report.results import Results
from study.report.scoreboard import ScoredRow
from study.spec.study import load_study
from study.spec.yaml_file import inline
from study.usercode.loading import running
from study.worker.execute import Executor


class StoredCells:
    def __init__(self, results: Results, row: ScoredRow) -> None:
        self._results, self._row = results, row
        self.seeds = [cell.seed for cell in row.cell_results if cell.status == "ok"]
        folder = Path(results.manifest.folder)
        study = load_study({"method": row.method, "dataset": dataset_as_trained(row, folder)}, folder=folder)
        resolver = Resolver(study)
        self._configuration = resolver.resolve({**study.base, **row.params})
        self._maker = TaskMaker(resolver.own_models, results.manifest.sources.get("the precision", "fast"))
        self.dataset = self._configuration.dataset
        self.executor = Executor(WorkerOptions(device="cpu", precision="float32"), self.dataset.arrays)

    def planned(self, seed: int) -> PlannedTask:
        """A task with all of the cell's stages as its inputs. Its function is the method's export, if it has one."""
        if seed not in self.seeds:
            name = self._results.name_of(self._row)
            raise StudyError(f"seed {seed}: {name} has finished the seeds {inline(self.seeds)}")
        stages = self._configuration.stages
        function = self._configuration.method.method.export or stages[-1].function
        parts = {part for stage in stages for part in stage.data} - {"text"}
        stage = Stage("export", function, reads=list(self._row.params), data=sorted(parts), gpu=False)
        task = self._maker.task(self._configuration, stage, seed, {})
        source = f"the data {self.dataset.label}"
        if self._maker.sources[source] != self._results.manifest.sources[source]:
            raise StudyError(f"{source} has changed since this study ran. Run it again first")
        return replace(task, inputs=self._row.cells[seed])

    def tensors(self, key: str) -> bytes:
        if (content := self._results.store.tensors(key)) is None:
            raise StudyError("a stored result of this cell is damaged. Run the study again to recompute it")
        return content

    @contextmanager
    def opened(self, planned: PlannedTask) -> Iterator[Task]:
        inputs = {key: self.tensors(key) for key in planned.inputs.values()}
        try:
            with running(planned.user_code):
                yield self.executor.pack(Parcel([planned], inputs)).tasks[0]
        except ValueError as error:
            raise StudyError(str(error)) from error
