"""An edge table, or a plain list of edges, as node numbers and weights."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dglmodels.data.edge_checks import WEIGHT_RULE
from dglmodels.data.table_file import NoHeaderError, Table, plain, read_table, reading
from dglmodels.data.table_numbers import numbers
from dglmodels.errors import DataError

_USUAL_ENDS = (("source", "target"), ("from", "to"), ("src", "dst"))


def read_edges(
    path: Path, nodes: Table, ids: Any, ends: tuple[str, str] | None, weight: str | bool | None, decimal: str | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Edges [2, E] and their weights. `ends` and `weight` are the columns' names, where the user gave them."""
    table, ends = _edge_table(path, ids, ends, decimal)
    edges = np.stack([pc.index_in(table.strings(name), ids).fill_null(-1).to_numpy() for name in ends])
    if edges.size and edges.min() < 0:
        row = int((edges < 0).any(0).argmax())
        name = ends[int(edges[0, row] >= 0)]
        written = table.strings(name)[row].as_py()
        hint = _hint_for_unknown_id(written, table.strings(name), nodes, ids)
        raise DataError(f"{table.at(row)}: the {name} {written!r} is no id in {nodes.path.name}{hint}")
    column = plain(weight if isinstance(weight, str) else "weight")
    if weight is False or (not weight and column not in table.columns):
        return edges, None
    if column not in table.columns:
        raise DataError(f"{path}: there is no column `{column}` among {', '.join(table.names.values())}")
    try:
        weights = numbers(table, column, decimal, "weight")
    except DataError as error:
        raise DataError(f"{error}. {WEIGHT_RULE}") from error
    if len(wrong := np.flatnonzero(~(weights >= 0))):
        shown = "empty" if np.isnan(weights[wrong[0]]) else f"{weights[wrong[0]]:g}"
        raise DataError(f"{table.at(int(wrong[0]))}: the weight is {shown}. {WEIGHT_RULE}")
    return edges, weights


def _edge_table(
    path: Path, ids: Any, ends: tuple[str, str] | None, decimal: str | None
) -> tuple[Table, tuple[str, str]]:
    if ends:
        return read_table(path, ends, ends, decimal), ends
    errors = []
    for usual in _USUAL_ENDS:
        try:
            return read_table(path, usual, usual, decimal), usual
        except NoHeaderError as error:
            errors.append(error)
    if path.suffix.lower() != ".parquet" and (table := _plain_list(path, ids)):
        return table, _USUAL_ENDS[0]
    raise errors[0]


def _plain_list(path: Path, ids: Any) -> Table | None:
    """Lines of two ids and perhaps a weight. None unless the first is one: any other may be a header."""
    with reading(path):
        text = pa.input_stream(path).read().decode("utf-8-sig")
    lines = pc.utf8_trim_whitespace(pa.array(text.splitlines(), pa.large_string()))
    lines = pc.replace_substring_regex(lines, r"\s*\{\}$", "")  # how NetworkX writes an edge without attributes
    is_edge = pc.invert(pc.match_substring_regex(lines, r"^([#%]|[\s,;]*$)"))
    rows = 1 + np.flatnonzero(is_edge.to_numpy(zero_copy_only=False))
    lines = lines.filter(is_edge)
    if not len(lines):
        return None
    separator = next((sign for sign in "\t;," if sign in lines[0].as_py()), None)
    fields = pc.split_pattern(lines, separator) if separator else pc.utf8_split_whitespace(lines)
    first = [field.strip(' "') for field in fields[0].as_py()]
    if len(first) < 2 or any(pc.index(ids, end).as_py() < 0 for end in first[:2]):
        return None
    counts = pc.list_value_length(fields).to_numpy()
    if len(wrong := np.flatnonzero((counts != len(first)) | (counts > 3))):
        raise DataError(
            f"{path}, row {rows[wrong[0]]}: has {counts[wrong[0]]} fields. Without a header, every row must be "
            "`source target` or every row `source target weight`"
        )
    names = ("source", "target", "weight")[: len(first)]
    columns = {name: pa.chunked_array([pc.utf8_trim(pc.list_element(fields, i), ' "')]) for i, name in enumerate(names)}
    return Table(path, columns, {name: name for name in names}, rows, separator)


def _hint_for_unknown_id(written: str, all_written: Any, nodes: Table, ids: Any) -> str:
    whole = written.removesuffix(".0")
    if pc.index(ids, whole).as_py() >= 0:
        return f", though {whole!r} is. Ids are text, so write them alike"
    for name, column in nodes.columns.items():
        if not pa.types.is_nested(column.type) and pc.all(pc.is_in(all_written, nodes.strings(name))).as_py():
            return f". The edges use the values of its column `{nodes.names[name]}`: set `id: {nodes.names[name]}`"
    return ""
