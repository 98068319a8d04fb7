"""Exporting one stored cell, in the form that its method defines."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from study.design.configuration import Resolver
from study.design.tasks import TaskMaker
from study.errors import StudyError, did_you_mean
from study.interface.method import Stage
from study.interface.output import ExportRequest
from study.interface.params import is_code
from study.report.results import Results, Row
from study.spec.study import load_study
from study.spec.yaml_file import inline
from study.store.files import write_atomically
from study.worker.job import Settings

_READ_AGAIN = ("id", "text", "source", "target", "decimal")
"""The keys of `dataset` that also hold for the tables to predict on."""


def export(
    results: Results, only: Sequence[tuple[str, Any]], seed: int | None, path: Path | None
) -> tuple[Path, Row, int]:
    """By default the configuration that is best on validation nodes, at its first seed."""
    from study.worker.execute import Executor, Materials, function_of

    row = _choose(results, only)
    entry, manifest = row.entry, results.manifest
    good = [cell.seed for cell in row.cells if cell.status == "ok"]
    seed = good[0] if seed is None else seed
    if seed not in good:
        raise StudyError(f"--seed {seed}: {results.name_of(row)} has finished the seeds {inline(good)}")
    folder = Path(manifest.folder)
    study = load_study({"method": entry.method, "dataset": entry.dataset}, folder=folder)
    configuration = Resolver(study).resolve({**study.base, **entry.params})
    method, dataset = configuration.method.method, configuration.dataset
    if method.export is None:
        raise StudyError(f"the method {entry.method} defines nothing to export")
    maker = TaskMaker(folder, "float32")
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
    for value in filter(is_code, entry.params.values()):
        settings["backbone_code"] = manifest.sources.get(f"the code of {value.rpartition(':')[0]}")
    try:
        suffix, content = function_of(job)(
            task, ExportRequest(path, list(dataset.info.class_sizes), dataset.recipe, settings)
        )
    except ValueError as error:
        raise StudyError(str(error)) from error
    path = path or results.folder / "exports" / f"{manifest.name}{suffix}"
    write_atomically(path, content)
    return path, row, seed


def _choose(results: Results, only: Sequence[tuple[str, Any]]) -> Row:
    rows = [row for row in results.rows if row.entry.role in ("design", "winner") and row.is_complete]
    for name, value in only:
        if name not in results.manifest.columns:
            raise StudyError(
                f"--only {name}: the study has no such axis.{did_you_mean(name, results.manifest.columns)}"
            )
        rows = [row for row in rows if inline(row.entry.labels[name]) == inline(value)]
    if not rows:
        raise StudyError(f"{results.manifest.name} has no finished configuration{' that matches' if only else ''}")
    datasets = list(dict.fromkeys(row.entry.labels["dataset"] for row in rows))
    if len(datasets) > 1:
        raise StudyError(f"choose a data set with --only dataset=NAME: {', '.join(datasets)}")
    return results.best_of(rows) or rows[0]
