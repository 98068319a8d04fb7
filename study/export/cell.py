"""Exporting one stored cell, in the form that its method defines."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dglmodels.files import write_atomically
from dglmodels.spec.output import ExportRequest
from study.export.choice import Choice, choose
from study.export.stored_cells import StoredCells
from study.parcel import PlannedTask
from study.report.results import Results
from study.store.manifest import Manifest
from study.worker.execute import function_of

_READ_AGAIN = ("id", "text", "features_file", "source", "target", "weight", "decimal")
"""The keys of `dataset` that also hold for the tables to predict on."""


def export(
    results: Results, only: Sequence[tuple[str, Any]], seed: int | None, path: Path | None
) -> tuple[Path, Choice, int]:
    """By default at the configuration's first seed."""
    choice = choose(results, only, path.suffix if path else None)
    row, manifest = choice.row, results.manifest
    cells = StoredCells(results, row)
    seed = cells.seeds[0] if seed is None else seed
    task, dataset = cells.planned(seed), cells.dataset
    settings = {"study": manifest.name, "method": row.method, "dataset": dataset.label, "seed": seed, **row.params}
    if isinstance(row.dataset, dict):
        settings["columns"] = {key: value for key, value in row.dataset.items() if key in _READ_AGAIN}
    settings |= _about_own_backbone(task, manifest)
    request = ExportRequest(path, list(dataset.info.class_sizes), dataset.recipe, settings)
    with cells.opened(task) as opened:
        suffix, content = function_of(task)(opened, request)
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
