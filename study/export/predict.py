"""Predictions from an exported model, as CSV. It loads no text encoder, Ray or MLflow."""

from __future__ import annotations

import csv
import io
import os
from collections.abc import Iterable, Mapping
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from dglmodels.classifier.model_file import DeployedModel
from dglmodels.data.catalog import CATALOG
from dglmodels.data.loading import locate
from dglmodels.errors import DataError
from dglmodels.metrics import MULTILABEL, REGRESSION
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
    try:
        model = DeployedModel.load(model_file)
        data = locate(graph, Path.cwd(), _reading_options(model, graph, columns), training=False).read()
        code = _own_code(model, backbone, edited)
        with running([code] if code else []):
            own_class = attribute(code, model.backbone["model"].rpartition(":")[2]) if code else None
            predictions = model.predictions(data, own_class)
    except DataError as error:
        raise StudyError(str(error)) from error
    ids = range(data.nodes) if data.ids is None else map(inert, data.ids.to_pylist())
    answers = _answer_columns(model, predictions)
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(["id", *answers])
    writer.writerows(zip(ids, *answers.values()))
    return text.getvalue()


def _reading_options(model: DeployedModel, graph: str, columns: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of `dataset`. Tables are read as they were in training, unless `columns` says otherwise."""
    recipe, keys = model.recipe, dict[str, Any]()
    if Path(graph).is_dir():
        keys = dict(model.settings.get("columns", {})) | {"categories": list(recipe.categories)}
        if recipe.columns or not recipe.numeric_width:
            keys["features"] = list(recipe.columns)
        elif "features" not in columns:
            raise StudyError("the model's features have no names. Give their order: --column 'features=[a, b, ...]'")
        if not recipe.vocabulary:
            keys.pop("text", None)
    if Path(graph).exists() and graph not in CATALOG and not model.uses_weights:
        keys["weight"] = False
    problems = Problems("--column")
    tables = validated(Tables, {**keys, **columns, "path": graph}, "", problems)
    problems.raise_any()
    assert tables
    return tables.model_dump(exclude_none=True, exclude={"path", "name"})


def _answer_columns(model: DeployedModel, predictions: np.ndarray) -> dict[str, Iterable[str]]:
    def rounded(probabilities: np.ndarray) -> Iterable[str]:
        return (f"{probability:.4f}" for probability in probabilities)

    names = model.class_names
    if model.learning_task == REGRESSION:
        return {"label": (np.format_float_positional(value, trim="-") for value in predictions[:, 0])}
    if model.learning_task == MULTILABEL:
        labels = (inert("|".join(compress(names, row))) for row in predictions > 0.5)
        return {"label": labels} | {f"probability_{name}": rounded(each) for name, each in zip(names, predictions.T)}
    shown = [inert(name) for name in names]
    return {"label": (shown[number] for number in predictions.argmax(1)), "probability": rounded(predictions.max(1))}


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
