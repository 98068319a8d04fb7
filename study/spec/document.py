"""A study file as one mapping, with canonical keys and dotted parameter names."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from study.errors import StudyError
from study.spec.schema import Bounds
from study.spec.yaml_file import Problems

Document = dict[str, Any]
SELECTORS = ("method", "dataset")


def section_of(document: Document, key: str) -> dict[str, Any]:
    section = document.get(key)
    return section if isinstance(section, dict) else {}


def is_mapping_axis(name: str, values: Any) -> bool:
    plain = name == "dataset" or ".args." in name
    return not plain and isinstance(values, list) and any(isinstance(value, dict) for value in values)


def grid_names(document: Document) -> set[str]:
    """The parameters that the grid varies."""
    names: set[str] = set()
    for name, values in section_of(document, "grid").items():
        if is_mapping_axis(name, values):
            names.update(*(value for value in values if isinstance(value, dict)))
        else:
            names.add(name)
    return names


def canonical(written: Any) -> str:
    """Keys are lower case, except the names that users choose: of variants, and of their own modules' arguments."""
    key = str(written).strip()
    if key.lower().startswith("ablation."):
        return "ablation" + key[len("ablation") :]
    head, args, name = key.partition(".args.")
    return head.lower().replace("-", "_").replace(" ", "_") + args + name


def normalize(raw: Any, problems: Problems) -> Document:
    if not isinstance(raw, Mapping):
        raise StudyError(f"{problems.source}: a study is a mapping with keys such as `method` and `dataset`")
    document = {key: value for key, value in _keyed(raw, "", problems, deep=False).items() if value is not None}
    for key in [key for key in document if key.startswith("dataset.")]:
        document["dataset"] = _with_key(document.get("dataset", {}), key.removeprefix("dataset."), document.pop(key))
    for key in ("params", "grid", "sensitivity", "robustness", "search", "report"):
        if key in document:
            document[key] = _keyed(document[key], key, problems, deep=key != "search")
    if isinstance(document.get("robustness"), dict):
        curves = {f"robustness.{name}": value for name, value in document.pop("robustness").items()}
        problems.places |= {f"params.{name}": problems.places.get(name, problems.source) for name in curves}
        document["params"] = section_of(document, "params") | curves
    for name, values in section_of(document, "grid").items():
        if is_mapping_axis(name, values):
            document["grid"][name] = [_keyed(value, f"grid.{name}", problems) for value in values]
    if isinstance(document.get("ablation"), Mapping):
        variants = document["ablation"].items()
        document["ablation"] = {str(name): _keyed(v or {}, f"ablation.{name}", problems) for name, v in variants}
    search = section_of(document, "search")
    if isinstance(search.get("space"), list) and all(isinstance(name, str) for name in search["space"]):
        search["space"] = dict.fromkeys(search["space"])
    if "space" in search:
        search["space"] = _keyed(search["space"], "search.space", problems)
    if isinstance(search.get("start_from"), Mapping):
        search["start_from"] = [search["start_from"]]
    if isinstance(search.get("start_from"), list):
        search["start_from"] = [_keyed(settings, "search.start_from", problems) for settings in search["start_from"]]
    return document


def _with_key(dataset: Any, key: str, value: Any) -> Any:
    if isinstance(dataset, list):
        return [_with_key(each, key, value) for each in dataset]
    return (dataset if isinstance(dataset, dict) else {"path": dataset}) | {key: value}


def _keyed(section: Any, path: str, problems: Problems, deep: bool = True) -> Any:
    """A mapping with canonical keys; with `deep`, nested mappings become dotted keys. Other things stay."""
    if not isinstance(section, Mapping):
        return section
    flat: dict[str, Any] = {}
    for name, value in _leaves(section, "", deep, path == "search.space"):
        if name in flat:
            problems.add(f"{path}.{name}".lstrip("."), "is given twice.")
        flat[name] = plain_copy(value)
    return flat


def _leaves(section: Mapping[Any, Any], prefix: str, deep: bool, ranges: bool) -> Iterator[tuple[str, Any]]:
    for key, value in section.items():
        name = canonical(f"{prefix}{key}")
        nested = deep and isinstance(value, Mapping) and bool(value) and name != "dataset" and ".args." not in name
        if nested and not (ranges and Bounds.model_fields.keys() & map(canonical, value)):
            yield from _leaves(value, f"{name}.", deep, ranges)
        else:
            yield name, {canonical(k): v for k, v in value.items()} if nested else value


def plain_copy(value: Any) -> Any:
    """A copy in YAML's own types, of what a Python caller may have built from others."""
    if isinstance(value, Mapping):
        return {key: plain_copy(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain_copy(item) for item in value]
    if isinstance(value, Path):
        return str(value)
    return value.tolist() if hasattr(value, "tolist") else value
