"""Checks of a study's parameters and axes against its methods. They need no data, and report all at once."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from dglmodels.errors import did_you_mean
from dglmodels.metrics import METRICS
from dglmodels.spec.output import uses_test_labels
from dglmodels.spec.params import Param, Range
from study.errors import StudyError
from study.methods.lookup import NamedMethod, find_method
from study.spec.document import SELECTORS, is_mapping_axis
from study.spec.schema import Bounds, Report, Search, StudyFile, Tables
from study.spec.yaml_file import Problems


def validated[Model: BaseModel](model: type[Model], value: Any, path: str, problems: Problems) -> Model | None:
    try:
        return model.model_validate(value)
    except ValidationError as failure:
        seen = set()
        for error in failure.errors():
            keys = [part for part in error["loc"] if isinstance(part, str) and not set(part) & set("[(")]
            key = ".".join(filter(None, [path, *keys]))
            owner: Any = {"search": Search, "report": Report}.get(keys[0], model) if len(keys) > 1 else model
            if keys[:2] == ["search", "constraints"] and error["type"] in ("extra_forbidden", "model_type"):
                problems.add(key, "takes {at_most: ...} or {at_least: ...}.", error["input"])
            elif error["type"] == "extra_forbidden":
                problems.add(key, f"is no key here.{_key_hint(keys[-1], owner)}", error["input"])
            elif error["type"] == "missing":
                problems.add(key, "is needed.")
            elif key == "seeds" and key not in seen:
                problems.add(key, "must be a count from 1, or a list of whole numbers from 0.", value["seeds"])
            elif key not in seen:
                rule = error["msg"].replace("Input should", "must").removeprefix("Value error, ")
                rule = "must be a mapping" if error["type"] in ("dict_type", "model_type") else rule
                options = str(error.get("ctx", {}).get("expected", "")).split("'")[1::2]
                problems.add(key, f"{rule}.{did_you_mean(error['input'], options)}", error["input"])
            seen.add(key)
        return None


def _key_hint(key: str, owner: type[BaseModel]) -> str:
    if owner is StudyFile:
        return did_you_mean(key, [*owner.model_fields, "robustness"]) or " Parameters go under `params`."
    return did_you_mean(key, owner.model_fields) or f" There are {', '.join(owner.model_fields)}."


class Checker:
    """Gives values back in canonical form, and notes what is wrong with them."""

    def __init__(self, document: Mapping[str, Any], folder: Path, problems: Problems) -> None:
        self._problems = problems
        self.methods: dict[str, NamedMethod] = {}
        self._spelled: dict[str, str] = {}
        self._all_found = True
        for key, name in _method_names(document, ""):
            try:
                if str(name) not in self._spelled:
                    method = find_method(str(name), folder)
                    self.methods[method.name], self._spelled[str(name)] = method, method.name
            except StudyError as error:
                problems.add(key, str(error), name)
                self._all_found = False

    def params(self, path: str, name: str, value: Any) -> list[Param]:
        found = [param for method in self.methods.values() if (param := method.param(name))]
        if not found and self.methods and self._all_found:
            known = {key: None for method in self.methods.values() for key in method.params}
            hint = did_you_mean(name, known) or did_you_mean(name, StudyFile.model_fields)
            hint = hint or f" `study params {next(iter(self.methods))}` lists them."
            self._problems.add(f"{path}.{name}", f"is no parameter of {' or '.join(self.methods)}.{hint}", value)
        return found

    def value(self, path: str, name: str, value: Any) -> Any:
        key = f"{path}.{name}".lstrip(".")
        if name == "method":
            return self._spelled.get(str(value), value)
        if name == "dataset":
            if isinstance(value, dict):
                tables = validated(Tables, value, key, self._problems)
                return tables.model_dump(exclude_none=True) if tables else value
            if not isinstance(value, str | int) or isinstance(value, bool):
                self._problems.add(key, "must be a name, a path, or a mapping with `path`.", value)
            return str(value)
        checked = value
        for param in self.params(path, name, value):
            try:
                checked = param.check(value)
            except ValueError as error:
                self._problems.add(key, str(error), value)
        return checked

    def settings(self, path: str, settings: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.value(path, name, value) for name, value in settings.items()}

    def axis(self, path: str, name: str, values: Any) -> list[Any]:
        key = f"{path}.{name}".lstrip(".")
        if not isinstance(values, list) or not values:
            rule = "is an empty axis." if values in ([], None) else "must be a list of values, such as [0.1, 0.5]."
            self._problems.add(key, rule, values)
            return []
        if path == "grid" and is_mapping_axis(name, values):
            checked = [self._mapping_value(key, value) for value in values]
        elif name in SELECTORS or self.params(path, name, values):
            checked = [self.value(path, name, value) for value in values]
        else:
            return values
        seen = set()
        for value in checked:
            if repr(value) in seen:
                self._problems.add(key, "is listed twice.", value)
            seen.add(repr(value))
        return checked

    def dimension(self, name: str, given: Any) -> Range | list[Any]:
        """One parameter of a search space."""
        path = "search.space"
        key, params = f"{path}.{name}", self.params(path, name, given)
        if not params:
            return []
        param = params[0]
        if given in (None, {}):
            declared = param.search or param.choices or ([False, True] if param.type is bool else [])
            if not declared:
                self._problems.add(key, "has no declared range. Give {low: ..., high: ...} or a list.")
            return declared if isinstance(declared, Range) else [param.check(value) for value in declared]
        if not isinstance(given, dict):
            return self.axis(path, name, given)
        bounds = validated(Bounds, given, key, self._problems)
        if bounds is None:
            return []
        if param.type not in (int, float, object):
            self._problems.add(key, "is no number, so it takes a list of choices.", given)
            return []
        if bounds.low >= bounds.high:
            self._problems.add(key, "`low` must be less than `high`.", given)
        if bounds.log and bounds.low <= 0:
            self._problems.add(key, "a log range must stay above 0.", given)
        if bounds.step and (bounds.log or abs(((bounds.high - bounds.low) / bounds.step + 0.5) % 1 - 0.5) > 1e-6):
            self._problems.add(key, "`step` must divide the range, and cannot go with `log`.", given)
        if bounds.step and param.type is int and bounds.step % 1:
            self._problems.add(key, "`step` must be a whole number.", given)
        low, high = (self.value(path, name, given[end]) for end in ("low", "high"))
        if param.type is object and all(isinstance(end, int) for end in (low, high)):
            if (bounds.step or 1) % 1:
                low, high = float(low), float(high)
            elif high - low == 1:
                self._problems.add(key, f"has no declared type. Write {low}.0 for a range, or [{low}, {high}].", given)
        return Range(low, high, bounds.log, bounds.step)

    def goal(self, path: str, name: str) -> None:
        """A search's objective or constraint."""
        if uses_test_labels(name):
            self._problems.add(f"{path}.{name}", "a search cannot be steered by test scores.")
        elif name in METRICS:
            self._problems.add(f"{path}.{name}", f"is no metric. Did you mean val_{name}?")
        elif "." in name and any(p.type not in (int, float) for p in self.params(path, name, None)):
            self._problems.add(f"{path}.{name}", "is no number.")

    def _mapping_value(self, path: str, mapping: Any) -> dict[str, list[Any]]:
        if not isinstance(mapping, dict):
            self._problems.add(path, "must be a mapping, as the others on this axis are.", mapping)
            return {}
        return {name: self.axis(path, name, v if isinstance(v, list) else [v]) for name, v in mapping.items()}


def _method_names(node: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(node, list):
        for item in node:
            yield from _method_names(item, path)
    elif isinstance(node, Mapping):
        for key, value in node.items():
            if key not in ("report", "params", "search") or path:
                yield from _method_names(value, f"{path}.{key}".lstrip("."))
    elif f".{path}".endswith(".method") and ".args." not in path:
        yield path, node
