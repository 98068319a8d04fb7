"""Finding and reading study files, and the paths in them."""

from __future__ import annotations

import os
from importlib.resources import files
from pathlib import Path
from typing import Any

from dglmodels.errors import did_you_mean
from dglmodels.spec.model_names import is_code, is_own_model
from study.errors import StudyError
from study.spec import yaml_file
from study.spec.yaml_file import Problems

SHIPPED = Path(str(files("search_spaces")))


def shipped_studies() -> list[str]:
    return sorted(path.relative_to(SHIPPED).with_suffix("").as_posix() for path in SHIPPED.rglob("*.yaml"))


def find_file(name: str | Path, folder: Path) -> Path:
    own = folder / Path(name).expanduser()
    for path in (own, SHIPPED / f"{name}.yaml", SHIPPED / name):
        if path.is_file():
            return Path(os.path.normpath(path))
    nearby = [path.name for path in own.parent.glob("*.y*ml")]
    hint = did_you_mean(name, [*shipped_studies(), *nearby]) or " `study list --shipped` names the shipped studies."
    raise StudyError(f"{name}: there is no such study file.{hint}")


def read(path: Path, shown: str, problems: Problems) -> Any:
    try:
        with path.open("rb") as file:
            return yaml_file.parse(file.read(yaml_file.MAX_BYTES + 1), shown, problems)
    except OSError as error:
        raise StudyError(f"{shown}: {error.strerror}") from error


_PATH_KEYS = ("dataset", "path", "text.encoder", "encoder.model", "decoder.model", "generator.model", "tape.rankings")


def rebase(value: Any, old: Path, new: Path, key: str = "") -> Any:
    """Rewrite the paths in a document, which are relative to the folder `old`, to be relative to `new`."""
    if isinstance(value, dict):
        return {name: rebase(item, old, new, name) for name, item in value.items()}
    if isinstance(value, list):
        return [rebase(item, old, new, key) for item in value]
    if old != new and old != Path.cwd() and key.endswith("model") and is_own_model(value) and not is_code(value):
        value = _as_file(value, old)
    if old == new or not (is_code(value) or (isinstance(value, str) and key in _PATH_KEYS)):
        return value
    file, colon, name = value.rpartition(":") if is_code(value) else (value, "", "")
    # A folder without a node table is not what `dataset: cora` means, even if it has that name.
    is_bystander = key == "dataset" and (old / file).is_dir() and not any((old / file).glob("[nN][oO][dD][eE][sS].*"))
    if Path(file).is_absolute() or not (old / file).exists() or is_bystander:
        return value
    return f"{os.path.relpath((old / file).resolve(), new.resolve())}{colon}{name}"


def _as_file(name: str, folder: Path) -> str:
    """A module in the folder is found by its name only from there."""
    module, _, class_name = name.rpartition(":")
    path = module.replace(".", "/")
    files = [file for file in (f"{path}.py", f"{path}/__init__.py") if module and (folder / file).is_file()]
    return f"{files[0]}:{class_name}" if files else name
