"""A user's own graph, as a table of nodes and a table of edges."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dglmodels.data.features_file import read_features_file
from dglmodels.data.graph import GraphData, build, check_trainable
from dglmodels.data.table_edges import read_edges
from dglmodels.data.table_features import FeatureColumns, category_values, choose_features, refuse_copies_of_the_label
from dglmodels.data.table_file import Table, naturally, plain, read_table
from dglmodels.data.table_labels import label_notes, read_labels
from dglmodels.data.table_numbers import holds_numbers, numbers
from dglmodels.data.table_splits import read_splits, split_columns
from dglmodels.errors import DataError


@dataclass(frozen=True, kw_only=True)
class Columns:
    """The keys of `dataset`. Where a name is None, the usual one is taken if the table has it."""

    id: str = "id"
    label: Sequence[str] | str = "label"
    task: str | None = None
    unlabelled: Sequence[str] = ()
    split: Sequence[str] | str | None = None
    text: Sequence[str] | None = None
    features: Sequence[str] | None = None
    categories: Sequence[str] | None = None
    source: str | None = None
    target: str | None = None
    weight: str | bool | None = None
    decimal: str | None = None

    @property
    def labels(self) -> Sequence[str]:
        return [self.label] if isinstance(self.label, str) else self.label

    @property
    def splits(self) -> Sequence[str] | None:
        return [self.split] if isinstance(self.split, str) else self.split

    @property
    def texts(self) -> Sequence[str]:
        return ["text"] if self.text is None else self.text

    @property
    def ends(self) -> tuple[str, str] | None:
        return (self.source or "source", self.target or "target") if self.source or self.target else None


def read_tables(
    nodes_file: Path, edges_file: Path, features_file: Path | None, columns: Columns, training: bool = True
) -> GraphData:
    nodes = _read_nodes(nodes_file, columns)
    ids = _ids(nodes, columns.id)
    problems = list(_column_problems(nodes, columns, training))
    try:
        edges, weights = read_edges(edges_file, nodes, ids, columns.ends, columns.weight, columns.decimal)
    except DataError as error:
        problems.append(str(error))
    if problems:
        raise DataError("\n".join(problems))
    return _graph_of(nodes, ids, edges, weights, features_file, columns, training)


def read_new_nodes(
    nodes_file: Path, edges_file: Path, features_file: Path | None, columns: Columns, known_ids: Any
) -> tuple[GraphData, np.ndarray, np.ndarray | None]:
    """The nodes alone, and apart from them their edges and weights. The edges number the known nodes first."""
    nodes = _read_nodes(nodes_file, columns)
    ids = _ids(nodes, columns.id)
    if problems := list(_column_problems(nodes, columns, training=False)):
        raise DataError("\n".join(problems))
    known_ids = known_ids.cast(ids.type)
    if (row := pc.index(pc.is_in(ids, known_ids), True).as_py()) >= 0:
        raise DataError(f"{nodes.at(row)}: the graph already has a node {ids[row].as_py()!r}. List only the new ones")
    all_ids = pa.array([*known_ids.to_pylist(), *ids.to_pylist()], ids.type)
    edges, weights = read_edges(edges_file, nodes, all_ids, columns.ends, columns.weight, columns.decimal)
    no_edges = np.zeros((2, 0), dtype=np.int64)
    return _graph_of(nodes, ids, no_edges, None, features_file, columns, training=False), edges, weights


def _graph_of(
    nodes: Table,
    ids: Any,
    edges: np.ndarray,
    weights: np.ndarray | None,
    features_file: Path | None,
    columns: Columns,
    training: bool,
) -> GraphData:
    y, class_names = np.full(len(ids), -1), list[str]()
    if training:
        y, class_names = read_labels(nodes, columns.labels, columns.task, columns.unlabelled, columns.decimal)
    chosen = choose_features(nodes, _free_columns(nodes, columns), columns.features, columns.categories, y)
    text_parts = [nodes.strings(name) for name in columns.texts if plain(name) in nodes.columns]

    def place(node: int) -> str:
        return f"row {nodes.rows[node]}"

    data = build(
        nodes.path,
        edges,
        weights=weights,
        x=np.stack([numbers(nodes, name, columns.decimal) for name in chosen.numeric], 1) if chosen.numeric else None,
        feature_names=tuple(nodes.names[name] for name in chosen.numeric),
        categories={nodes.names[name]: category_values(nodes, name) for name in chosen.categorical},
        listed=read_features_file(features_file, ids) if features_file else None,
        y=y,
        task=columns.task if training else None,
        class_names=class_names,
        splits=read_splits(nodes, columns.splits, columns.decimal) if training else None,
        texts=_joined(text_parts) if text_parts else None,
        ids=ids,
        notes=[*_feature_notes(nodes, chosen, features_file, bool(text_parts)), *label_notes(class_names)],
        place=place,
    )
    _refuse_a_row_of_totals(nodes, ids, y, edges)
    if training:
        if columns.features is None and data.x is not None:
            refuse_copies_of_the_label(nodes.path, data.x, y, data.feature_names)
        check_trainable(nodes.path, data, place)
    return data


def numeric_columns(nodes_file: Path, columns: Columns) -> list[str]:
    """All that hold numbers and have no other role, identifiers too."""
    nodes = _read_nodes(nodes_file, columns)
    return sorted((name for name in _free_columns(nodes, columns) if holds_numbers(nodes, name)), key=naturally)


def _read_nodes(path: Path, columns: Columns) -> Table:
    as_text = [columns.id, *columns.labels, *(columns.splits or ["split"]), *columns.texts, *(columns.categories or ())]
    nodes = read_table(path, [columns.id], as_text, columns.decimal)
    if not len(nodes.rows):
        raise DataError(f"{path}: there are no rows under the header")
    return nodes


def _free_columns(nodes: Table, columns: Columns) -> list[str]:
    taken = {"label", *map(plain, [columns.id, *columns.labels, *columns.texts]), *split_columns(nodes, columns.splits)}
    return [name for name in nodes.columns if name not in taken]


def _column_problems(nodes: Table, columns: Columns, training: bool) -> Iterator[str]:
    inputs = {"text": columns.text, "features": columns.features, "categories": columns.categories}
    answers = {"label": columns.labels, "split": columns.splits} if training else {}
    for key, names in (answers | inputs).items():
        for name in names or ():
            if plain(name) not in nodes.columns:
                among = ", ".join(nodes.names.values())
                yield f"{nodes.path}: there is no column `{name}` among {among}. Name it with `{key}` under `dataset`"
    as_features = [*(columns.features or ()), *(columns.categories or ())]
    for role, names in (("a feature", as_features), ("text", columns.texts)):
        for label in columns.labels:
            if plain(label) in map(plain, names):
                yield f"{nodes.path}: the label column `{label}` cannot also be {role}"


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


def _refuse_a_row_of_totals(nodes: Table, ids: Any, y: np.ndarray, edges: np.ndarray) -> None:
    is_named_so = ids[-1].as_py().casefold().rstrip(":") in ("total", "totals", "sum", "grand total")
    has_a_class = y.ndim == 1 and y[-1] >= 0
    if is_named_so and not has_a_class and not (edges == len(ids) - 1).any():
        raise DataError(f"{nodes.at(-1)}: this looks like a row of totals, not a node. Remove it")


def _joined(parts: Sequence[Any]) -> list[str]:
    """Line breaks and runs of spaces depend on the program that saved the file, so they become one space."""
    return [" ".join(" ".join(pieces).split()) for pieces in zip(*(part.to_pylist() for part in parts))]


def _feature_notes(nodes: Table, chosen: FeatureColumns, features_file: Path | None, has_text: bool) -> Iterator[str]:
    def listed(names: Sequence[str]) -> str:
        more = f" and {len(names) - 12} more" if len(names) > 12 else ""
        return ", ".join(nodes.names[name] for name in names[:12]) + more

    has_numbers, parts = chosen.numeric or features_file, []
    if chosen.numeric:
        parts.append(f"the columns {listed(chosen.numeric)}")
    if chosen.categorical:
        parts.append(f"the categories in {listed(chosen.categorical)}")
    if features_file:
        parts.append(f"those in {features_file.name}")
    if has_text and not has_numbers:
        parts.append("TF-IDF of the text")
    if parts:
        ending = ", not the text. `features: []` under `dataset` takes its TF-IDF instead"
        yield f"features are {', and '.join(parts)}{ending if has_text and has_numbers else ''}"
    for reason, names in chosen.unused.items():
        yield f"{reason}: {listed(names)}"
