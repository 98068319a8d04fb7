"""A table's columns as numbers, with either decimal mark."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dglmodels.data.table_file import Table
from dglmodels.errors import DataError

_NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$"
_GROUPED = r"^[+-]?[1-9]\d{0,2}(%s\d{3})+([.,]\d*)?$"
_AMBIGUOUS = 'is ambiguous: its mark may part decimals or thousands. Set `decimal: ","` or `decimal: "."`'


def is_numeric(table: Table, name: str) -> bool:
    """Whether most values are numbers. A column with a stray word is then an error, not silently left out."""
    kind = table.columns[name].type
    if not _is_text(table, name):
        tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal
        return any(test(kind) for test in tests)
    values = _spelled_as_numbers(table, name)
    numeric = pc.match_substring_regex(values, r"^[+(−$€£-]*\d[\d.,' \x{a0}\x{202f}]*([eE][+-]?\d+)?\s?[%)€]?$")
    return bool(2 * pc.sum(numeric).as_py() > pc.sum(pc.not_equal(values, "")).as_py())


def numbers(table: Table, name: str, decimal: str | None) -> np.ndarray:
    column = table.columns[name]
    if _is_text(table, name):
        column = _parse(table, name, decimal)
    try:
        with np.errstate(over="ignore"):
            values: np.ndarray = pc.cast(column, pa.float64(), safe=False).to_numpy().astype(np.float32)
    except pa.ArrowNotImplementedError as error:
        raise DataError(f"{table.path}: the feature `{table.names[name]}` holds {column.type}, not numbers") from error
    if not np.isfinite(values).all():
        row = int(np.isfinite(values).argmin())
        shown = column[row].as_py()
        raise DataError(
            f"{table.at(row)}: the feature `{table.names[name]}` is {'empty' if shown is None else shown}. "
            "Give it a finite number, or list the columns to use under `features`"
        )
    return values


def _is_text(table: Table, name: str) -> bool:
    return table.columns[name].type in (pa.string(), pa.large_string())


def _spelled_as_numbers(table: Table, name: str) -> Any:
    values = pc.replace_substring(table.strings(name), "−", "-")
    return pc.replace_substring_regex(pc.replace_substring_regex(values, "(?i)^true$", "1"), "(?i)^false$", "0")


def _parse(table: Table, name: str, decimal: str | None) -> Any:
    values = _spelled_as_numbers(table, name)
    marked = {mark: pc.match_substring(values, mark) for mark in ".,"}
    grouped = {mark: pc.match_substring_regex(values, _GROUPED % re.escape(mark)) for mark in ".,"}
    if decimal:
        thousands = "." if decimal == "," else ","
        stray = pc.and_not(marked[thousands], grouped[thousands])
        _refuse(table, name, stray, f"has a `{thousands}` that marks neither decimals nor thousands")
        values = pc.replace_substring(values, thousands, "")
    elif pc.any(marked[","]).as_py() and pc.any(marked["."]).as_py():
        _refuse(table, name, marked[","], _AMBIGUOUS)
    else:
        # The mark that the separator makes unlikely, where every use of it could also mark thousands.
        odd = "." if table.separator == ";" else ","
        if not pc.any(pc.and_not(marked[odd], grouped[odd])).as_py():
            _refuse(table, name, marked[odd], _AMBIGUOUS)
    _refuse(table, name, pc.invert(pc.match_substring_regex(values, _NUMBER)), "is not a plain number")
    return pc.replace_substring(values, ",", ".")


def _refuse(table: Table, name: str, wrong: Any, why: str) -> None:
    row = pc.index(wrong, True).as_py()
    if row >= 0:
        value = table.columns[name][row].as_py() or ""
        raise DataError(f"{table.at(row)}: {value!r} in the feature column `{table.names[name]}` {why}")
