"""A user's own graph, as a table of nodes and a table of edges."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dglmodels.data.graph import ROLES, GraphData, build, check_trainable
from dglmodels.data.table_file import Table, plain, read_table
from dglmodels.data.table_numbers import is_numeric, numbers
from dglmodels.errors import DataError

_SPLIT_WORDS = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation", "dev"),
    "test": ("test", "testing"),
    "none": ("", "none"),
}


@dataclass(frozen=True, kw_only=True)
class Columns:
    """Column names. `label`, `split` and `text` default to columns of those names, where they exist."""

    id: str = "id"
    label: str | None = None
    split: str | None = None
    text: Sequence[str] | None = None
    features: Sequence[str] | None = None
    source: str = "source"
    target: str = "target"
    decimal: str | None = None


def read_tables(nodes_file: Path, edges_file: Path, columns: Columns, training: bool = True) -> GraphData:
    label, split = columns.label or "label", columns.split or "split"
    text = ["text"] if columns.text is None else columns.text
    reserved = [columns.id, label, split, *text]
    nodes = read_table(nodes_file, [columns.id], reserved, columns.decimal)
    asked = [*([label, columns.split] if training else []), *(columns.text or ()), *(columns.features or ())]
    for name in asked:
        if name and plain(name) not in nodes.columns:
            raise DataError(f"{nodes_file}: there is no column `{name}` among {', '.join(nodes.names.values())}")
    if not len(nodes.rows):
        raise DataError(f"{nodes_file}: there are no rows under the header")
    for role, names in (("a feature", columns.features or ()), ("text", text)):
        if plain(label) in map(plain, names):
            raise DataError(f"{nodes_file}: the label column `{label}` cannot also be {role}")

    ids = _ids(nodes, columns.id)
    ends = [columns.source, columns.target]
    edges = _edges(read_table(edges_file, ends, ends), columns, ids, nodes_file)
    unreserved = [name for name in nodes.columns if name not in (*map(plain, reserved), "label", "split")]
    features = (
        sorted((name for name in unreserved if is_numeric(nodes, name)), key=_naturally)
        if columns.features is None
        else [*map(plain, columns.features)]
    )
    parts = [nodes.strings(name) for name in text if plain(name) in nodes.columns]
    if training and not features and not parts:
        raise DataError(
            f"{nodes_file}: the nodes have neither numeric features nor text. "
            f"Name the text's column under `text`; there are {', '.join(nodes.names.values())}"
        )
    y, class_names = _labels(nodes, label) if training else (np.full(len(ids), -1), [])

    def place(node: int) -> str:
        return f"row {nodes.rows[node]}"

    data = build(
        nodes_file,
        edges,
        x=np.stack([numbers(nodes, name, columns.decimal) for name in features], 1) if features else None,
        y=y,
        class_names=class_names,
        splits=_splits(nodes, split) if training and plain(split) in nodes.columns else None,
        texts=_joined(parts) if parts else None,
        ids=ids,
        feature_names=tuple(nodes.names[name] for name in features),
        notes=_notes(nodes, features, unreserved, class_names, bool(parts)),
        place=place,
    )
    if training and columns.features is None and data.x is not None:
        _refuse_copies_of_the_label(nodes_file, data.x, y, data.feature_names)
    is_total = ids[-1].as_py().casefold().rstrip(":") in ("total", "totals", "sum", "grand total")
    if is_total and y[-1] < 0 and not (edges == len(ids) - 1).any():
        raise DataError(f"{nodes.at(-1)}: this looks like a row of totals, not a node. Remove it")
    if training:
        check_trainable(nodes_file, data, place)
    return data


def _refuse_copies_of_the_label(path: Path, x: np.ndarray, y: np.ndarray, names: Sequence[str]) -> None:
    """A class number beside the class name would pass for a feature, and give every test label away."""
    rows = np.flatnonzero(y >= 0)
    rows = rows[:: 1 + len(rows) // 20_000]  # from all over the file, which may be sorted by class
    classes, first, numbered = np.unique(y[rows], return_index=True, return_inverse=True)
    if len(rows) >= 10 * len(classes) and len(classes) > 1:
        for column in np.flatnonzero((x[rows] == x[rows[first]][numbered]).all(0)).tolist():
            if len(np.unique(x[rows[first], column])) == len(classes):
                raise DataError(
                    f"{path}: the column `{names[column]}` is the label by another name. "
                    "Remove it, or list the columns to use under `features`"
                )


def _naturally(name: str) -> str:
    """A sort key that puts f2 before f10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def _ids(nodes: Table, name: str) -> Any:
    ids = nodes.strings(name).combine_chunks()
    if (row := pc.index(ids, "").as_py()) >= 0:
        raise DataError(f"{nodes.at(row)}: the id is empty")
    first = pc.index_in(ids, ids).to_numpy()
    repeats = np.flatnonzero(first != np.arange(len(ids)))
    if len(repeats):
        row = int(repeats[0])
        raise DataError(f"{nodes.at(row)}: the id {ids[row].as_py()!r} already stands in row {nodes.rows[first[row]]}")
    return ids


def _edges(edges: Table, columns: Columns, ids: Any, nodes_file: Path) -> np.ndarray:
    names = columns.source, columns.target
    ends = np.stack([pc.index_in(edges.strings(name), ids).fill_null(-1).to_numpy() for name in names])
    if ends.size and ends.min() < 0:
        row = int((ends < 0).any(0).argmax())
        name = names[int(ends[0, row] >= 0)]
        written = edges.strings(name)[row].as_py()
        whole = written.removesuffix(".0")
        hint = f", though {whole!r} is. Ids are text, so write them alike" if pc.index(ids, whole).as_py() >= 0 else ""
        raise DataError(f"{edges.at(row)}: the {name} {written!r} is no id in {nodes_file.name}{hint}")
    return ends


def _labels(nodes: Table, name: str) -> tuple[np.ndarray, list[str]]:
    # A data frame with missing labels writes class 3 as 3.0.
    values = pc.replace_substring_regex(nodes.strings(name), r"^(\d+)[.,]0+$", r"\1")
    spellings = pc.unique(values)
    # An accent may be saved as part of its letter or after it.
    composed = pa.array([unicodedata.normalize("NFC", label) for label in spellings.to_pylist()], values.type)
    values = composed.take(pc.index_in(values, spellings))
    names = sorted(filter(None, set(composed.to_pylist())), key=lambda label: (_naturally(label), label))
    if {"-1", "0", "1", "2"} <= set(names) and "-2" not in names:
        raise DataError(
            f"{nodes.at(pc.index(values, '-1').as_py())}: the label -1 may be a class, or mean no label. "
            "Leave such fields empty, or give the class another name"
        )
    return pc.index_in(values, pa.array(names, values.type)).fill_null(-1).to_numpy(), names


def _splits(nodes: Table, name: str) -> dict[str, np.ndarray] | None:
    values = pc.utf8_lower(nodes.strings(name))
    masks = {role: pc.is_in(values, pa.array(words, values.type)).to_numpy() for role, words in _SPLIT_WORDS.items()}
    known = np.logical_or.reduce(list(masks.values()))
    if not known.all():
        row = int(known.argmin())
        raise DataError(f"{nodes.at(row)}: the split {values[row].as_py()!r} must be train, val, test or empty")
    return None if masks["none"].all() else {role: np.flatnonzero(masks[role]) for role in ROLES}


def _joined(parts: Sequence[Any]) -> list[str]:
    """Line breaks and runs of spaces depend on the program that saved the file, so they become one space."""
    return [" ".join(" ".join(pieces).split()) for pieces in zip(*(part.to_pylist() for part in parts))]


def _notes(
    nodes: Table, features: Sequence[str], unreserved: Sequence[str], classes: Sequence[str], has_text: bool
) -> list[str]:
    def listed(names: Sequence[str]) -> str:
        more = f" and {len(names) - 12} more" if len(names) > 12 else ""
        return ", ".join(nodes.names[name] for name in names[:12]) + more

    notes = [f"features are the columns {listed(features)}" if features else "features are TF-IDF of the text"]
    if features and has_text:
        notes[0] += ", not the text. `features: []` under `dataset` takes its TF-IDF instead"
    if unused := [name for name in unreserved if name not in features]:
        notes.append(f"unused columns: {listed(unused)}")
    if "-1" in classes:
        notes.append("-1 is a class; only an empty field means no label")
    spellings: dict[str, str] = {}
    for name in classes:
        alike = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        if (other := spellings.setdefault(alike, name)) != name:
            notes.append(f"{other!r} and {name!r} are two classes")
    return notes
