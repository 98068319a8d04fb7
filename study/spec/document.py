"""A study file as one mapping with dotted parameter names: the file, over what it extends, under `--set`."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from study.errors import StudyError, did_you_mean
from study.interface.params import is_code
from study.spec import yaml_file
from study.spec.schema import Bounds, StudyFile
from study.spec.yaml_file import Problems

Document = dict[str, Any]
SELECTORS = ("method", "dataset")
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


def compose(raw: Any, folder: Path, problems: Problems, chain: tuple[Path, ...] = ()) -> tuple[Document, set[str]]:
    """The document over those that it extends, and the names of the parameters that it only inherits."""
    own = _normalize(raw, problems)
    for name in grid_names(own) & set(_section(own, "params")):
        problems.add(f"params.{name}", "is also an axis of `grid`. Fix it or vary it, not both.", own["params"][name])
    if not isinstance(own.get("extends"), str):
        return own, set()
    try:
        path = find_file(own["extends"], folder)
    except StudyError as error:
        raise StudyError(
            *problems.found, f"{problems.places.get('extends', problems.source)}: extends {error}"
        ) from error
    if path in chain:
        raise StudyError(f"{path}: extends itself")
    inner = Problems(str(path), found=problems.found)
    parent, _ = compose(read(path, str(path), inner), path.parent, inner, (*chain, path))
    problems.places = inner.places | problems.places
    parent = rebase(parent, path.parent, folder)
    for name in [*_section(own, "params"), *(key for key in SELECTORS if key in own)]:
        _stop_varying(parent, name)
    for name in grid_names(own):
        _section(parent, "params").pop(name, None)
        if name not in _section(parent, "grid"):
            _stop_varying(parent, name, keep=set(_section(own, "grid")))
    inherited = set(_section(parent, "params")) - set(_section(own, "params"))
    dropped = {"name", "description", *(_canonical(key) for key, value in raw.items() if value is None)}
    merged = {key: value for key, value in parent.items() if key not in dropped}
    if space := _section(_section(own, "search"), "space"):
        own["search"]["space"] = _section(_section(merged, "search"), "space") | space
    for key, value in own.items():
        mergeable = key != "dataset" and isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merged[key] | value if mergeable else value
    del merged["extends"]
    return merged, inherited


def override(document: Document, key: str, value: Any, problems: Problems) -> None:
    """Apply one `--set`."""
    key, value = _canonical(key), _plain(value)
    head, _, rest = key.partition(".")
    place = key
    if key in SELECTORS:
        _stop_varying(document, key)
        if key == "method" and isinstance(value, list):
            document.setdefault("grid", {})[key] = value
        else:
            document[key] = value
    elif key in StudyFile.model_fields:
        document.pop(key, None)
        document.update(_normalize({key: value}, problems))
    elif head in StudyFile.model_fields and head != "params":
        if head == "grid":
            _section(document, "params").pop(rest, None)
        target = document[head] = dict(_section(document, head))
        if head == "ablation" or rest.startswith("space."):
            inner, dot, rest = rest.partition(".")
            target, rest = (target.setdefault(inner, {}), rest) if dot else (target, inner)
        target[rest] = [value] if head in ("grid", "sensitivity") and not isinstance(value, list) else value
        document.update(_normalize({head: document[head]}, problems))
    else:
        place = _override_param(document, key.removeprefix("params."), value)
    problems.places[place.lower()] = "--set"


def _override_param(document: Document, name: str, value: Any) -> str:
    several = isinstance(value, list) and not name.startswith("robustness.")
    space = _section(_section(document, "search"), "space")
    if name in space and (several or isinstance(value, dict)):
        space[name] = value
        return f"search.space.{name}"
    if name in _section(document, "sensitivity") and several:
        document["sensitivity"][name] = value
        return f"sensitivity.{name}"
    is_axis = name in _section(document, "grid")
    if not is_axis:
        _stop_varying(document, name)
    if is_axis or several:
        _section(document, "params").pop(name, None)
        document.setdefault("grid", {})[name] = value if several else [value]
        return f"grid.{name}"
    document["params"] = _section(document, "params") | {name: value}
    return f"params.{name}"


def is_mapping_axis(name: str, values: Any) -> bool:
    plain = name == "dataset" or ".args." in name
    return not plain and isinstance(values, list) and any(isinstance(value, dict) for value in values)


def grid_names(document: Document) -> set[str]:
    """The parameters that the grid varies."""
    names: set[str] = set()
    for name, values in _section(document, "grid").items():
        mappings = [value for value in values if isinstance(value, dict)] if is_mapping_axis(name, values) else [[name]]
        names.update(*mappings)
    return names


def rebase(value: Any, old: Path, new: Path, key: str = "") -> Any:
    """Rewrite the paths in a document, which are relative to the folder `old`, to be relative to `new`."""
    if isinstance(value, dict):
        return {name: rebase(item, old, new, name) for name, item in value.items()}
    if isinstance(value, list):
        return [rebase(item, old, new, key) for item in value]
    if old == new or not (is_code(value) or (isinstance(value, str) and key in ("dataset", "path", "text.encoder"))):
        return value
    file, colon, name = value.rpartition(":") if is_code(value) else (value, "", "")
    # A folder without a node table is not what `dataset: cora` means, even if it has that name.
    is_bystander = key == "dataset" and (old / file).is_dir() and not any((old / file).glob("[nN][oO][dD][eE][sS].*"))
    if Path(file).is_absolute() or not (old / file).exists() or is_bystander:
        return value
    return f"{os.path.relpath((old / file).resolve(), new.resolve())}{colon}{name}"


def _section(document: Document, key: str) -> dict[str, Any]:
    section = document.get(key)
    return section if isinstance(section, dict) else {}


def _stop_varying(document: Document, name: str, keep: set[str] | None = None) -> None:
    grid = _section(document, "grid")
    for section in (grid, _section(document, "sensitivity"), _section(_section(document, "search"), "space")):
        section.pop(name, None)
    for axis, values in grid.items():
        if is_mapping_axis(axis, values) and axis not in (keep or ()) and all(isinstance(v, dict) for v in values):
            rest = [{key: item for key, item in value.items() if key != name} for value in values]
            grid[axis] = [value for index, value in enumerate(rest) if value not in rest[:index]]


def _canonical(written: Any) -> str:
    """Keys are lower case, except the names that users choose: of variants, and of their own modules' arguments."""
    key = str(written).strip()
    if key.lower().startswith("ablation."):
        return "ablation" + key[len("ablation") :]
    head, args, name = key.partition(".args.")
    return head.lower().replace("-", "_").replace(" ", "_") + args + name


def _normalize(raw: Any, problems: Problems) -> Document:
    if not isinstance(raw, Mapping):
        raise StudyError(f"{problems.source}: a study is a mapping with keys such as `method` and `dataset`")
    document = {key: value for key, value in _keyed(raw, "", problems, deep=False).items() if value is not None}
    for key in ("params", "grid", "sensitivity", "robustness", "search", "report"):
        document |= {key: _keyed(document[key], key, problems, key != "search")} if key in document else {}
    if isinstance(document.get("robustness"), dict):
        curves = {f"robustness.{name}": value for name, value in document.pop("robustness").items()}
        problems.places |= {f"params.{name}": problems.places.get(name, problems.source) for name in curves}
        document["params"] = _section(document, "params") | curves
    for name, values in _section(document, "grid").items():
        if is_mapping_axis(name, values):
            document["grid"][name] = [_keyed(value, f"grid.{name}", problems) for value in values]
    if isinstance(document.get("ablation"), Mapping):
        variants = document["ablation"].items()
        document["ablation"] = {str(name): _keyed(v or {}, f"ablation.{name}", problems) for name, v in variants}
    search = _section(document, "search")
    if isinstance(search.get("space"), list) and all(isinstance(name, str) for name in search["space"]):
        search["space"] = dict.fromkeys(search["space"])
    if "space" in search:
        search["space"] = _keyed(search["space"], "search.space", problems)
    return document


def _keyed(section: Any, path: str, problems: Problems, deep: bool = True) -> Any:
    """A mapping with canonical keys; with `deep`, nested mappings become dotted keys. Other things stay."""
    if not isinstance(section, Mapping):
        return section
    flat: dict[str, Any] = {}
    for name, value in _leaves(section, "", deep, path == "search.space"):
        if name in flat:
            problems.add(f"{path}.{name}".lstrip("."), "is given twice.")
        flat[name] = _plain(value)
    return flat


def _leaves(section: Mapping[Any, Any], prefix: str, deep: bool, ranges: bool) -> Iterator[tuple[str, Any]]:
    for key, value in section.items():
        name = _canonical(f"{prefix}{key}")
        nested = deep and isinstance(value, Mapping) and bool(value) and name != "dataset" and ".args." not in name
        if nested and not (ranges and Bounds.model_fields.keys() & map(_canonical, value)):
            yield from _leaves(value, f"{name}.", deep, ranges)
        else:
            yield name, {_canonical(k): v for k, v in value.items()} if nested else value


def _plain(value: Any) -> Any:
    """A copy in YAML's own types, of what a Python caller may have built from others."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else str(value) if isinstance(value, Path) else value
