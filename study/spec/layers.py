"""Later wins: a study file over what it extends, and `--set` over both."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from study.errors import StudyError
from study.spec.document import (
    SELECTORS,
    Document,
    canonical,
    grid_names,
    is_mapping_axis,
    normalize,
    plain_copy,
    section_of,
)
from study.spec.files import find_file, read, rebase
from study.spec.schema import StudyFile
from study.spec.yaml_file import Problems


def compose(raw: Any, folder: Path, problems: Problems, chain: tuple[Path, ...] = ()) -> tuple[Document, set[str]]:
    """The document over those that it extends, and the names of the parameters that it only inherits."""
    own = normalize(raw, problems)
    for name in grid_names(own) & set(section_of(own, "params")):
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
    for name in [*section_of(own, "params"), *(key for key in SELECTORS if key in own)]:
        _stop_varying(parent, name)
    for name in grid_names(own):
        section_of(parent, "params").pop(name, None)
        if name not in section_of(parent, "grid"):
            _stop_varying(parent, name, keep=set(section_of(own, "grid")))
    inherited = set(section_of(parent, "params")) - set(section_of(own, "params"))
    dropped = {"name", "description", *(canonical(key) for key, value in raw.items() if value is None)}
    if "robustness" in dropped:
        _drop_robustness(parent)
    merged = {key: value for key, value in parent.items() if key not in dropped}
    if space := section_of(section_of(own, "search"), "space"):
        own["search"]["space"] = section_of(section_of(merged, "search"), "space") | space
    for key, value in own.items():
        mergeable = key != "dataset" and isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merged[key] | value if mergeable else value
    del merged["extends"]
    return merged, inherited


def override(document: Document, key: str, value: Any, problems: Problems) -> None:
    """Apply one `--set`."""
    key, value = canonical(key), plain_copy(value)
    head, _, rest = key.partition(".")
    place = key
    if key in SELECTORS:
        _stop_varying(document, key)
        if key == "method" and isinstance(value, list):
            document.setdefault("grid", {})[key] = value
        else:
            document[key] = value
    elif key == "robustness":
        _drop_robustness(document)
        document["params"] = section_of(document, "params") | section_of(normalize({key: value}, problems), "params")
    elif key in StudyFile.model_fields:
        document.pop(key, None)
        document.update(normalize({key: value}, problems))
    elif head in StudyFile.model_fields and head != "params":
        if head == "grid":
            section_of(document, "params").pop(rest, None)
        if head == "dataset" and isinstance(document.get(head), str):
            document[head] = {"path": document[head]}
        target = document[head] = dict(section_of(document, head))
        if head == "ablation" or rest.startswith(("space.", "constraints.")):
            inner, dot, rest = rest.partition(".")
            target, rest = (target.setdefault(inner, {}), rest) if dot else (target, inner)
        target[rest] = [value] if head in ("grid", "sensitivity") and not isinstance(value, list) else value
        document.update(normalize({head: document[head]}, problems))
    elif _is_section(document, key, value):
        for name, inner in value.items():
            override(document, f"{key}.{name}", inner, problems)
    else:
        place = _override_param(document, key.removeprefix("params."), value)
    problems.places[place.lower()] = "--set"


def _is_section(document: Document, key: str, value: Any) -> bool:
    """Whether `value` holds parameters by the rest of their names, as a nested mapping in a file does."""
    searched = section_of(section_of(document, "search"), "space")
    is_range = isinstance(value, dict) and (key in searched or "low" in value)
    return isinstance(value, dict) and bool(value) and not is_range and ".args." not in key


def _override_param(document: Document, name: str, value: Any) -> str:
    several = isinstance(value, list) and not name.startswith("robustness.")
    space = section_of(section_of(document, "search"), "space")
    if name in space and (several or isinstance(value, dict)):
        space[name] = value
        return f"search.space.{name}"
    if name in section_of(document, "sensitivity") and several:
        document["sensitivity"][name] = value
        return f"sensitivity.{name}"
    is_axis = name in section_of(document, "grid")
    if not is_axis:
        _stop_varying(document, name)
    if is_axis or several:
        section_of(document, "params").pop(name, None)
        document.setdefault("grid", {})[name] = value if several else [value]
        return f"grid.{name}"
    document["params"] = section_of(document, "params") | {name: value}
    return f"params.{name}"


def _drop_robustness(document: Document) -> None:
    """A document holds its `robustness` section among its parameters."""
    params = section_of(document, "params")
    for name in [name for name in params if name.startswith("robustness.")]:
        del params[name]


def _stop_varying(document: Document, name: str, keep: set[str] | None = None) -> None:
    grid = section_of(document, "grid")
    for section in (grid, section_of(document, "sensitivity"), section_of(section_of(document, "search"), "space")):
        section.pop(name, None)
    for axis, values in grid.items():
        if is_mapping_axis(axis, values) and axis not in (keep or ()) and all(isinstance(v, dict) for v in values):
            rest = [{key: item for key, item in value.items() if key != name} for value in values]
            grid[axis] = [value for index, value in enumerate(rest) if value not in rest[:index]]
