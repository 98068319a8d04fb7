"""Predictions from an exported model, as CSV. It loads no text encoder, Ray or MLflow."""

from __future__ import annotations

import csv
import io
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dglmodels.classifier.model_file import DeployedModel
from dglmodels.data.attach import attach
from dglmodels.data.catalog import CATALOG
from dglmodels.data.loading import locate
from dglmodels.errors import DataError
from dglmodels.metrics import MULTILABEL, REGRESSION
from dglmodels.spec.model_names import is_code, is_library_layer, is_own_model
from study.errors import StudyError
from study.export.answers import class_texts
from study.spec.checks import validated
from study.spec.schema import Tables
from study.spec.yaml_file import Problems
from study.spreadsheet import inert
from study.usercode.loading import running
from study.usercode.models import OwnModel, find_model


def predictions_csv(
    model_file: Path,
    graph: str,
    columns: Mapping[str, Any],
    backbone: str | Path | None,
    edited: bool = False,
    attach_to: str | None = None,
) -> str:
    """With `attach_to`, `graph` holds new nodes, whose edges may lead into that graph."""
    try:
        model = DeployedModel.load(model_file)
        read_first = attach_to or graph
        data = locate(read_first, Path.cwd(), _reading_options(model, read_first, columns), training=False).read()
        own = _own_model(model, backbone, edited)
        with running(own.codes if own else []):
            module = own.load() if own else None
            if attach_to:
                known = data
                data, whole = attach(Path(graph).expanduser(), _reading_options(model, graph, columns), known)
                predictions = model.attached_predictions(known, data, whole, module)
            else:
                predictions = model.predictions(data, module)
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
        labels = map(inert, class_texts(predictions > 0.5, names))
        return {"label": labels} | {f"probability_{name}": rounded(each) for name, each in zip(names, predictions.T)}
    return {
        "label": class_texts(predictions.argmax(1), list(map(inert, names))),
        "probability": rounded(predictions.max(1)),
    }


def _own_model(model: DeployedModel, given: str | Path | None, edited: bool) -> OwnModel | None:
    """A model file never decides which code runs, so the user names the file or the module."""
    name, settings = model.backbone["model"], model.settings
    home, _, class_name = name.rpartition(":")
    if not home:
        if is_library_layer(name):
            find_model(name, Path.cwd())  # it says so if the library is missing
        return None
    if given is None:
        raise StudyError(f"this model's backbone is {name}. Name its file or module, as in --backbone {home}")
    file = Path(given).expanduser().absolute()
    wanted, study_folder = f"{given}:{class_name}", Path.cwd()
    if file.suffix == ".py":
        wanted, study_folder = f"{file}:{class_name}", _from(file, settings.get("study_folder", "."))
        if not is_code(name) and (root := _package_root(file, home)):
            wanted, study_folder = name, root
    if not is_own_model(wanted):
        raise StudyError(f"--backbone {given}: must be a .py file, or a module's name")
    own = find_model(wanted, study_folder)
    if own.code:
        beyond_imports = [_from(own.code.path, path) for path in settings.get("backbone_files", ())]
        own = find_model(wanted, study_folder, beyond_imports)
    if not edited and settings.get("backbone_code") not in (None, own.fingerprint):
        raise StudyError(
            f"{given} is not the code that this model was trained with. If it computes the same, add --edited-backbone"
        )
    return own


def _from(file: Path, relative: str) -> Path:
    return Path(os.path.normpath(file.parent.resolve() / relative))


def _package_root(file: Path, module: str) -> Path | None:
    """The folder from which the file is that module, if there is one."""
    place, parts = file.parent if file.stem == "__init__" else file.with_suffix(""), module.split(".")
    return place.parents[len(parts) - 1] if list(place.parts[-len(parts) :]) == parts else None
