"""Exporting one stored cell, in the form that its method defines."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dglmodels.files import write_atomically
from dglmodels.spec.method import Stage
from dglmodels.spec.output import ExportRequest
from study.design.configuration import Resolver
from study.design.tasks import TaskMaker
from study.errors import StudyError
from study.export.choice import Choice, choose
from study.export.earlier_reading import dataset_as_trained
from study.options import WorkerOptions
from study.parcel import PlannedTask
from study.report.results import Results
from study.spec.study import load_study
from study.spec.yaml_file import inline
from study.store.manifest import Manifest
from study.usercode.loading import running

_READ_AGAIN = ("id", "text", "features_file", "source", "target", "weight", "decimal")
"""The keys of `dataset` that also hold for the tables to predict on."""


def export(
    results: Results, only: Sequence[tuple[str, Any]], seed: int | None, path: Path | None
) -> tuple[Path, Choice, int]:
    """By default at the configuration's first seed."""
    from study.parcel import Parcel
    from study.worker.execute import Executor, function_of

    choice = choose(results, only, path.suffix if path else None)
    row, manifest = choice.row, results.manifest
    good = [cell.seed for cell in row.cell_results if cell.status == "ok"]
    seed = good[0] if seed is None else seed
    if seed not in good:
        raise StudyError(f"--seed {seed}: {results.name_of(row)} has finished the seeds {inline(good)}")
    folder = Path(manifest.folder)
    study = load_study({"method": row.method, "dataset": dataset_as_trained(row, folder)}, folder=folder)
    resolver = Resolver(study)
    configuration = resolver.resolve({**study.base, **row.params})
    method, dataset = configuration.method.method, configuration.dataset
    assert method.export
    maker = TaskMaker(resolver.own_models, manifest.sources.get("the precision", "fast"))
    parts = {part for stage in configuration.stages for part in stage.data} - {"text"}
    stage = Stage("export", method.export, reads=list(row.params), data=sorted(parts), gpu=False)
    task = replace(maker.task(configuration, stage, seed, {}), inputs=row.cells[seed])
    source = f"the data {dataset.label}"
    if maker.sources[source] != manifest.sources[source]:
        raise StudyError(f"{source} has changed since this study ran. Run it again first")
    inputs = {key: results.store.tensors(key) for key in task.inputs.values()}
    if None in inputs.values():
        raise StudyError("a stored result of this cell is damaged. Run the study again to recompute it")
    settings = {"study": manifest.name, "method": row.method, "dataset": dataset.label, "seed": seed, **row.params}
    if isinstance(row.dataset, dict):
        settings["columns"] = {key: value for key, value in row.dataset.items() if key in _READ_AGAIN}
    settings |= _about_own_backbone(task, manifest)
    request = ExportRequest(path, list(dataset.info.class_sizes), dataset.recipe, settings)
    try:
        with running(task.user_code):
            executor = Executor(WorkerOptions(device="cpu", precision="float32"), dataset.arrays)
            pack = executor.pack(Parcel([task], inputs))
            suffix, content = function_of(task)(pack.tasks[0], request)
    except ValueError as error:
        raise StudyError(str(error)) from error
    path = path or results.folder / "exports" / f"{manifest.name}{suffix}"
    write_atomically(path, content)
    return path, choice, seed


def _about_own_backbone(task: PlannedTask, manifest: Manifest) -> dict[str, Any]:
    """What `predict` needs to tell whether the code is still the same. Paths are from the backbone's folder."""
    model = next(iter(task.own_models.values()), None)
    if model is None or not model.home:
        return {}
    about: dict[str, Any] = {"backbone_code": manifest.sources.get(f"the code of {model.home}")}
    if (code := model.code) is None:
        return about
    return about | {
        "backbone_files": [os.path.relpath(path, code.path.parent) for path in code.beyond_imports],
        "study_folder": os.path.relpath(Path(manifest.folder).resolve(), code.path.parent),
    }
