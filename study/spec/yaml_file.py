"""Reading YAML 1.2 with each key's line. Repeated keys, decimal commas and runaway aliases are refused."""

from __future__ import annotations

import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from study.errors import StudyError

MAX_BYTES = 1 << 20
MAX_VALUES = 200_000


@dataclass
class Problems:
    """Collects all that is wrong with a study, each with its file and line."""

    source: str
    places: dict[str, str] = field(default_factory=dict)
    found: list[str] = field(default_factory=list)

    def add(self, key: str, rule: str, *value: Any) -> None:
        path = key.lower()
        while path and path not in self.places:
            path = path.rpartition(".")[0]
        shown = "".join(f" = {inline(each)[:100]}" for each in value)
        self.found.append(f"{self.places.get(path, self.source)}: {key}{shown}: {rule}")

    def raise_any(self) -> None:
        if self.found:
            raise StudyError(*self.found)


def parse(text: bytes | str, source: str, problems: Problems, key: str = "") -> Any:
    if len(text) > MAX_BYTES:
        raise StudyError(f"{source}: a study file may have at most {MAX_BYTES:,} bytes")
    yaml = YAML(typ="safe", pure=True)
    yaml.allow_duplicate_keys = True  # reported below, with all the other problems
    try:
        root = yaml.compose(text)
        if root is None:
            return None
        if _size(root, {}) > MAX_VALUES:
            raise StudyError(f"{source}: with its aliases written out, it has more than {MAX_VALUES:,} values")
        _inspect(root, key, source, problems)
        return yaml.load(text)
    except MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = " Indent with spaces, not tabs." if "\\t" in str(error.problem) else ""
        if isinstance(text, bytes) and b"\xc2\xa0" in text:
            hint += " It has a non-breaking space; type a plain one."
        raise StudyError(f"{source}{line}: not valid YAML: {error.problem}.{hint}") from error
    except RecursionError as error:
        raise StudyError(f"{source}: is nested too deeply, or an alias refers to itself") from error
    except (YAMLError, ValueError) as error:
        raise StudyError(f"{source}: not UTF-8 YAML: {' '.join(str(error).split())}") from error


def dump(document: Mapping[str, Any]) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.default_flow_style, yaml.width = False, 120
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(dict(document), text)
    return text.getvalue()


def inline(value: Any) -> str:
    """A value as a study file would spell it."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {inline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(inline, value)) + "]"
    if isinstance(value, float):
        return f"{value:.10g}"
    if isinstance(value, bool):
        return str(value).lower()
    return "null" if value is None else str(value)


def _size(node: Node, known: dict[int, int]) -> int:
    if isinstance(node, ScalarNode):
        return 1
    if id(node) not in known:
        children = node.value if isinstance(node, SequenceNode) else [part for pair in node.value for part in pair]
        known[id(node)] = 1 + sum(_size(child, known) for child in children)
    return known[id(node)]


def _inspect(node: Node, path: str, source: str, problems: Problems) -> None:
    if isinstance(node, MappingNode):
        lines: dict[str, int] = {}
        for key, value in node.value:
            name, line = str(key.value).strip(), key.start_mark.line + 1
            inner = f"{path}.{name}".lstrip(".")
            problems.places[inner.lower()] = f"{source}:{line}"
            if name in lines:
                problems.add(inner, f"is given twice; the first is in line {lines[name]}.")
            elif node.flow_style and name.isdigit() and value.value == "":
                problems.add(path, f"`,{name}` looks like a decimal comma. Write decimals with a point.")
            lines[name] = line
            _inspect(value, inner, source, problems)
    elif isinstance(node, SequenceNode):
        if _has_decimal_commas(node):
            problems.add(path, "looks like decimal commas. Write decimals with a point, and a space after each comma.")
        for item in node.value:
            _inspect(item, path, source, problems)


def _has_decimal_commas(node: SequenceNode) -> bool:
    """`[0,1, 0,5]` is valid YAML for four numbers, and `[0,05]` for two."""
    if not all(isinstance(item, ScalarNode) and item.value.isdigit() for item in node.value):
        return False
    pairs = list(pairwise(node.value))
    tight = [b.start_mark.index - a.end_mark.index == 1 for a, b in pairs]
    mixed = not all(tight) and not any(a and b for a, b in pairwise(tight))
    return any(
        close and ((mixed and a.value == "0") or (len(b.value) > 1 and b.value[0] == "0"))
        for close, (a, b) in zip(tight, pairs)
    )
