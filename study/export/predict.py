"""Predictions from an exported model, as CSV. It loads no text encoder, Ray or MLflow."""

from __future__ import annotations

import csv
import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dglmodels.classifier.model_file import DeployedModel
from dglmodels.data.loading import locate
from dglmodels.errors import DataError
from dglmodels.spec.params import is_code
from study.errors import StudyError
from study.spec.checks import validated
from study.spec.schema import Tables
from study.spec.yaml_file import Problems
from study.spreadsheet import inert
from study.usercode.collect import collect_file
from study.usercode.loading import attribute, running
from study.usercode.snapshot import UserCode


def predictions_csv(
    model_file: Path, graph: str, columns: Mapping[str, Any], backbone: Path | None, edited: bool = False
) -> str:
    problems = Problems("--column")
    try:
        model = DeployedModel.load(model_file)
        # Tables are read as they were in training, unless told otherwise.
        trained_with = dict(model.settings.get("columns", {})) if Path(graph).is_dir() else {}
        if not model.recipe.vocabulary:
            trained_with.pop("text", None)
        tables = validated(Tables, {**trained_with, **columns, "path": graph}, "", problems)
        problems.raise_any()
        assert tables
        options = tables.model_dump(exclude_none=True, exclude={"path", "name"})
        if Path(graph).is_dir() and "features" not in options:
            if not (model.recipe.columns or model.recipe.vocabulary):
                raise StudyError(
                    "the model's features have no names. Give their order: --column 'features=[a, b, ...]'"
                )
            options["features"] = list(model.recipe.columns)
        data = locate(graph, Path.cwd(), options, training=False).read()
        code = _own_code(model, backbone, edited)
        with running([code] if code else []):
            own_class = attribute(code, model.backbone["model"].rpartition(":")[2]) if code else None
            probabilities = model.probabilities(data, own_class)
    except DataError as error:
        raise StudyError(str(error)) from error
    ids = range(data.nodes) if data.ids is None else map(inert, data.ids.to_pylist())
    names = [inert(name) for name in model.class_names]
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(["id", "label", "probability"])
    writer.writerows(zip(ids, (names[c] for c in probabilities.argmax(1)), (f"{p:.4f}" for p in probabilities.max(1))))
    return text.getvalue()


def _own_code(model: DeployedModel, file: Path | None, edited: bool) -> UserCode | None:
    """A model file never decides which code runs, so the user names the file."""
    name = model.backbone["model"]
    if not is_code(name):
        return None
    if file is None:
        raise StudyError(f"this model's backbone is {name}. Name that file with --backbone")
    folder = file.parent.resolve()
    beyond_imports = [Path(os.path.normpath(folder / name)) for name in model.settings.get("backbone_files", ())]
    study_folder = Path(os.path.normpath(folder / model.settings.get("study_folder", ".")))
    code = collect_file(file, study_folder, beyond_imports)
    if not edited and model.settings.get("backbone_code") not in (None, code.fingerprint):
        raise StudyError(
            f"{file} is not the code that this model was trained with. If it computes the same, add --edited-backbone"
        )
    return code
