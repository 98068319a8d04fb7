"""A node table's labels, in the form of their learning task."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow.compute as pc

from dglmodels.data.labels import ask_for_task, labels_from_array, refuse_numbers_as_classes
from dglmodels.data.table_file import NO_VALUE, Table, naturally, plain
from dglmodels.data.table_numbers import numbers
from dglmodels.errors import DataError
from dglmodels.metrics import MULTILABEL, REGRESSION

_SEPARATORS = r"\s*[|;,]\s*"
_LIST_SIGNS = r"""[\[\]{}'"]"""


def read_labels(
    nodes: Table, columns: Sequence[str], task: str | None, unlabelled: Sequence[str], decimal: str | None
) -> tuple[np.ndarray, list[str]]:
    """y and the names of the classes. `unlabelled` are the values that mean no label, beside the empty one."""
    if len(columns) > 1:
        y = np.stack([numbers(nodes, plain(name), decimal, "label") for name in columns], 1)
        return labels_from_array(nodes.path, y, len(y), task)[0], [nodes.names[plain(name)] for name in columns]
    if task == REGRESSION:
        return numbers(nodes, plain(columns[0]), decimal, "label", also_empty=unlabelled)[:, None], []
    spellings, spelling_of_node = _spellings(nodes, columns[0], unlabelled)
    if task == MULTILABEL:
        y, names = _several_classes(spellings)
        return y[spelling_of_node], names
    names = sorted(set(filter(None, spellings)), key=naturally)
    numbered = {name: number for number, name in enumerate(names)}
    y = np.array([numbered.get(spelling, -1) for spelling in spellings])[spelling_of_node]
    if task is None:
        _refuse_other_tasks(nodes, names, y)
    if {"-1", "0", "1", "2"} <= set(names) and "-2" not in names:
        raise DataError(
            f"{nodes.at(int((y == numbered['-1']).argmax()))}: the label -1 may be a class, or mean no label. "
            "For no label, set `unlabelled: -1` under `dataset`; or give the class another name"
        )
    return y, names


def label_notes(names: Sequence[str]) -> Iterator[str]:
    for name in names:
        if name == "-1" or name.casefold() in (*NO_VALUE, "unknown", "?"):
            yield f"{name} is a class. If it means no label, set `unlabelled: {name}` under `dataset`"
    spellings: dict[str, str] = {}
    for name in names:
        alike = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        if (other := spellings.setdefault(alike, name)) != name:
            yield f"{other!r} and {name!r} are two classes"


def _spellings(nodes: Table, column: str, unlabelled: Sequence[str]) -> tuple[list[str], np.ndarray]:
    """The distinct labels, with the empty string for none, and each node's index into them."""
    # A data frame with missing labels writes class 3 as 3.0.
    encoded = (
        pc.replace_substring_regex(nodes.strings(column), r"^(\d+)[.,]0+$", r"\1").combine_chunks().dictionary_encode()
    )
    # An accent may be saved as part of its letter or after it.
    spellings = [unicodedata.normalize("NFC", label) for label in encoded.dictionary.to_pylist()]
    spellings = ["" if label in unlabelled else label for label in spellings]
    words = {label.casefold() for label in spellings if label and _as_number(label) is None}
    if words <= {*NO_VALUE, "true", "false"}:  # among numbers, NA is what R writes for none, and no name
        spellings = ["" if label.casefold() in NO_VALUE else label for label in spellings]
    return spellings, encoded.indices.to_numpy()


def _several_classes(spellings: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """A row of y for each spelling. `[]` is a node that has no class, where an empty field has no label."""
    parts = list(map(_parts, spellings))
    names = sorted(set().union(*parts), key=naturally)
    numbered = {name: number for number, name in enumerate(names)}
    y = np.zeros((len(spellings), len(names)), dtype=np.int8)
    for row, spelling, own in zip(y, spellings, parts):
        row[[numbered[name] for name in own]] = 1
        if not spelling:
            row[:] = -1
    return y, names


def _parts(label: str) -> set[str]:
    is_list = label.startswith(("[", "{"))
    return set(filter(None, re.split(_SEPARATORS, (re.sub(_LIST_SIGNS, "", label) if is_list else label).strip())))


def _refuse_other_tasks(nodes: Table, names: Sequence[str], y: np.ndarray) -> None:
    values = [_as_number(name) for name in names]
    if names and None not in values:
        refuse_numbers_as_classes(nodes.path, np.array(values), int((y >= 0).sum()))
        return
    parts = list(map(_parts, names))
    uses = Counter(part for own in parts for part in own)
    for number, own in enumerate(parts):
        if len(own) > 1 and all(uses[part] > 1 for part in own):
            raise DataError(
                f"{nodes.at(int((y == number).argmax()))}: the label {names[number]!r} looks like several, since "
                f"its parts occur in other labels too. {ask_for_task(MULTILABEL, 'To predict each part')}"
            )


def _as_number(label: str) -> float | None:
    is_number = re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", label)
    return float(label.replace(",", ".")) if is_number else None
