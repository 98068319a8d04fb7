"""A table's columns of dates."""

from __future__ import annotations

from contextlib import suppress
from itertools import product
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dglmodels.data.table_file import NO_VALUE, Table
from dglmodels.errors import DataError

_ISO = r"^\s*\d{4}-\d\d-\d\d"
_OTHER = r"^\s*(\d{4}/\d\d?/\d\d?|\w{1,9}[/. -]+\w{1,9}[/., -]+\d{4})(\s+\d\d?:\d\d(:\d\d)?)?\s*$"
_DAYS = ("%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%d-%b-%Y", "%d %b %Y", "%b %d, %Y")
_TIMES = ("", " %H:%M", " %H:%M:%S")
_ROWS_LOOKED_AT = 1000


def as_dates(table: Table, name: str) -> Any:
    """The column as timestamps, or None if it holds no dates."""
    column = table.columns[name]
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return pc.cast(column, pa.timestamp("us"), safe=False)
    if not (table.is_text(name) and _starts_with(column, f"{_ISO}|{_OTHER}")):
        return None
    values = table.strings(name)
    is_empty = pc.is_in(pc.utf8_lower(values), pa.array(["", *NO_VALUE], values.type))
    values = pc.if_else(is_empty, None, values)
    readings = _iso_readings(values) if _starts_with(column, _ISO) else _other_readings(values)
    for other in readings[1:]:
        if (row := pc.index(pc.not_equal(readings[0], other), True).as_py()) >= 0:
            raise DataError(
                f"{table.at(row)}: the date {values[row].as_py()!r} in the column `{table.names[name]}` may start with "
                "the day or the month. Write dates as 2024-12-31, or list the columns to use under `features`"
            )
    return readings[0] if readings else None


def _starts_with(column: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(column[:_ROWS_LOOKED_AT], pattern)).as_py())


def _iso_readings(values: Any) -> list[Any]:
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            return [pc.cast(values, pa.timestamp("us", zone))]
    return []


def _other_readings(values: Any) -> list[Any]:
    """One for each form that fits the whole column."""
    readings = []
    for day, time in product(_DAYS, _TIMES):
        with suppress(pa.ArrowInvalid):
            readings.append(pc.strptime(values, day + time, "us"))
    return readings
