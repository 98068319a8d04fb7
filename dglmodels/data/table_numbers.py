"""A table's columns as numbers, with either decimal mark."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dglmodels.data.table_dates import as_dates
from dglmodels.data.table_file import NO_VALUE, Table
from dglmodels.errors import DataError

_NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$"
_GROUPED = r"^[+-]?[1-9]\d{0,2}(%s\d{3})+([.,]\d*)?$"
_AMBIGUOUS = 'is ambiguous: its mark may part decimals or thousands. Set `decimal: ","` or `decimal: "."`'


def is_numeric(table: Table, name: str) -> bool:
    return holds_numbers(table, name) or as_dates(table, name) is not None


def holds_numbers(table: Table, name: str) -> bool:
    """Whether most values are numbers. A stray word is then an error, and not a category."""
    if not table.is_text(name):
        tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal
        return any(test(table.columns[name].type) for test in tests)
    values = _spelled_as_numbers(table, name)
    numeric = pc.match_substring_regex(values, r"^[+(−$€£-]*\d[\d.,' \x{a0}\x{202f}]*([eE][+-]?\d+)?\s?[%)€]?$")
    return bool(2 * pc.sum(numeric).as_py() > pc.sum(pc.not_equal(values, "")).as_py())


def numbers(
    table: Table, name: str, decimal: str | None, role: str = "feature", also_empty: Sequence[str] = ()
) -> np.ndarray:
    """An empty value is NaN, and a date counts the seconds since 1970. `role` names the column in errors."""
    column = table.columns[name]
    if (dates := as_dates(table, name)) is not None:
        column = pc.divide(pc.cast(pc.cast(dates, pa.int64()), pa.float64(), safe=False), 1e6)
    elif table.is_text(name):
        column = _parse(table, name, decimal, role, also_empty)
    try:
        with np.errstate(over="ignore"):
            values: np.ndarray = pc.cast(column, pa.float64(), safe=False).to_numpy().astype(np.float32)
    except pa.ArrowNotImplementedError as error:
        raise DataError(f"{table.path}: the {role} `{table.names[name]}` holds {column.type}, not numbers") from error
    if len(infinite := np.flatnonzero(np.isinf(values))):
        row = int(infinite[0])
        raise DataError(
            f"{table.at(row)}: the {role} `{table.names[name]}` is {column[row].as_py()}; it must be finite"
        )
    return values


def _spelled_as_numbers(table: Table, name: str, also_empty: Sequence[str] = ()) -> Any:
    values = table.strings(name)
    empty = pa.array([*NO_VALUE, *map(str.lower, also_empty)], values.type)
    values = pc.if_else(pc.is_in(pc.utf8_lower(values), empty), pa.scalar("", values.type), values)
    values = pc.replace_substring(values, "−", "-")
    return pc.replace_substring_regex(pc.replace_substring_regex(values, "(?i)^true$", "1"), "(?i)^false$", "0")


def _parse(table: Table, name: str, decimal: str | None, role: str, also_empty: Sequence[str]) -> Any:
    def refuse(wrong: Any, why: str) -> None:
        if (row := pc.index(wrong, True).as_py()) >= 0:
            value = table.columns[name][row].as_py()
            raise DataError(f"{table.at(row)}: {value!r} in the {role} column `{table.names[name]}` {why}")

    values = _spelled_as_numbers(table, name, also_empty)
    marked = {mark: pc.match_substring(values, mark) for mark in ".,"}
    grouped = {mark: pc.match_substring_regex(values, _GROUPED % re.escape(mark)) for mark in ".,"}
    if decimal:
        thousands = "." if decimal == "," else ","
        stray = pc.and_not(marked[thousands], grouped[thousands])
        refuse(stray, f"has a `{thousands}` that marks neither decimals nor thousands")
        values = pc.replace_substring(values, thousands, "")
    elif pc.any(marked[","]).as_py() and pc.any(marked["."]).as_py():
        refuse(marked[","], _AMBIGUOUS)
    else:
        # The mark that the separator makes unlikely, where every use of it could also mark thousands.
        odd = "." if table.separator == ";" else ","
        if not pc.any(pc.and_not(marked[odd], grouped[odd])).as_py():
            refuse(marked[odd], _AMBIGUOUS)
    is_empty = pc.equal(values, "")
    refuse(pc.invert(pc.or_(is_empty, pc.match_substring_regex(values, _NUMBER))), "is not a plain number")
    return pc.if_else(is_empty, None, pc.replace_substring(values, ",", "."))
