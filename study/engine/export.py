"""Exporting one stored cell, in the form that its method defines."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from study.design.configuration import Resolver
from study.design.tasks import TaskMaker
from study.engine.export_choice import Choice, choose
from study.errors import StudyError
from study.interface.method import Stage
from study.interface.output import ExportRequest
from study.report.results import Results
from study.spec.study import load_study
from study.spec.yaml_file import inline
from study.store.files import write_atomically
from study.store.manifest import Manifest
from study.usercode.loading import running
from study.worker.job import Job, Settings

_READ_AGAIN = ("id", "text", "source", "target", "decimal")
"""The keys of `dataset` that also hold for the tables to predict on."""


def export(
    results: Results, only: Sequence[tuple[str, Any]], seed: int | None, path: Path | None
) -> tuple[Path, Choice, int]:
    """By default at the configuration's first seed."""
    from study.worker.execute import Executor, Materials, function_of

    choice = choose(results, only, path.suffix if path else None)
    entry, manifest = choice.row.entry, results.manifest
    good = [cell.seed for cell in choice.row.cells if cell.status == "ok"]
    seed = good[0] if seed is None else seed
    if seed not in good:
        raise StudyError(f"--seed {seed}: {results.name_of(choice.row)} has finished the seeds {inline(good)}")
    folder = Path(manifest.folder)
    study = load_study({"method": entry.method, "dataset": entry.dataset}, folder=folder)
    configuration = Resolver(study).resolve({**study.base, **entry.params})
    method, dataset = configuration.method.method, configuration.dataset
    assert method.export
    maker = TaskMaker(folder, manifest.sources.get("the precision", "fast"))
    parts = {part for stage in configuration.stages for part in stage.data} - {"text"}
    stage = Stage("export", method.export, reads=list(entry.params), data=sorted(parts), gpu=False)
    job = replace(maker.task(configuration, stage, seed, {}).job, inputs=entry.cells[seed])
    source = f"the data {dataset.label}"
    if maker.sources[source] != manifest.sources[source]:
        raise StudyError(f"{source} has changed since this study ran. Run it again first")
    inputs = {key: results.store.tensors(key) for key in job.inputs.values()}
    if None in inputs.values():
        raise StudyError("a stored result of this cell is damaged. Run the study again to recompute it")
    task = Executor(Settings(device="cpu", precision="float32"), dataset.arrays).pack([job], Materials(inputs)).tasks[0]
    settings = {"study": manifest.name, "method": entry.method, "dataset": dataset.label, "seed": seed, **entry.params}
    if isinstance(entry.dataset, dict):
        settings["columns"] = {key: value for key, value in entry.dataset.items() if key in _READ_AGAIN}
    settings |= _about_own_backbone(job, manifest)
    request = ExportRequest(path, list(dataset.info.class_sizes), dataset.recipe, settings)
    try:
        with running(job.files.values()):
            suffix, content = function_of(job)(task, request)
    except ValueError as error:
        raise StudyError(str(error)) from error
    path = path or results.folder / "exports" / f"{manifest.name}{suffix}"
    write_atomically(path, content)
    return path, choice, seed


def _about_own_backbone(job: Job, manifest: Manifest) -> dict[str, Any]:
    """What `predict` needs to tell whether the code is still the same. Paths are from the backbone's folder."""
    for name, code in job.files.items():
        if name:
            return {
                "backbone_code": manifest.sources.get(f"the code of {job.params[name].rpartition(':')[0]}"),
                "backbone_files": [os.path.relpath(path, code.path.parent) for path in code.beyond_imports],
                "study_folder": os.path.relpath(Path(manifest.folder).resolve(), code.path.parent),
            }
    return {}
