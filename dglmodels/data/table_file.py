"""One CSV, TSV or Parquet file, read by Arrow. The known column names tell the header row and the separator."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dglmodels.errors import DataError

HEADER_WITHIN = 30

NO_VALUE = ("na", "n/a", "nan", "null", "none", "#n/a", "<na>")
"""What programs write for an empty value, in lower case. Among numbers, each counts as one."""


class NoHeaderError(DataError):
    """The file has no row with the columns that were asked for."""


def naturally(name: str) -> tuple[str, str]:
    """A sort key that puts f2 before f10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name


def plain(name: str) -> str:
    """A column name without its letter case and spacing."""
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


@dataclass(frozen=True)
class Table:
    path: Path
    columns: dict[str, Any]
    """By plain name. Blank rows are gone."""
    names: dict[str, str]
    """The names as they were written."""
    rows: np.ndarray
    """Each row's number, as a spreadsheet shows it."""
    separator: str | None = None

    def at(self, index: int) -> str:
        return f"{self.path}, row {self.rows[index]}"

    def is_text(self, name: str) -> bool:
        return self.columns[name].type in (pa.string(), pa.large_string())

    def strings(self, name: str) -> Any:
        """A column as text without surrounding spaces. A missing value is the empty string."""
        column = self.columns[plain(name)]
        if pa.types.is_floating(column.type):  # in Parquet, NaN is how NumPy leaves a value out
            column = pc.if_else(pc.is_nan(column), None, column)
        elif pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
            joined = pc.binary_join(pc.cast(column, pa.list_(pa.string())), ", ")
            column = pc.binary_join_element_wise("[", joined, "]", "")
        return pc.utf8_trim_whitespace(pc.cast(column, pa.large_string())).fill_null("")


def read_table(path: Path, required: Sequence[str], as_text: Collection[str], decimal: str | None = None) -> Table:
    """Columns in `as_text` keep their spelling; the types of the others are inferred."""
    with reading(path):
        if path.suffix.lower() == ".parquet":
            from pyarrow import parquet

            table = parquet.read_table(path)
            missing = [name for name in required if plain(name) not in map(plain, table.column_names)]
            if missing:
                raise NoHeaderError(f"{path}: there is no column `{missing[0]}` among {', '.join(table.column_names)}")
            return _tidy(path, table, 1, None)
        header, skipped, separator = _find_header(path, required)
        marks_matter = decimal or separator == ";"
        textual = {plain(name) for name in as_text}
        table = _read_csv(path, header, skipped, separator, [h for h in header if marks_matter or plain(h) in textual])
        if _has_line_breaks(table):
            _refuse_open_quotes(path, skipped, separator)
        return _tidy(path, table, skipped + 2, separator)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns the libraries' errors into ones that name the file."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise DataError(f"{path}: is not UTF-8 text. Save it as 'CSV UTF-8'") from error
    except (OSError, csv.Error, pa.ArrowInvalid) as error:
        raise DataError(f"{path}: {error}" + (". Save it as 'CSV UTF-8'" if "UTF8" in str(error) else "")) from error


def _find_header(path: Path, required: Sequence[str]) -> tuple[list[str], int, str]:
    with io.TextIOWrapper(pa.input_stream(path), encoding="utf-8-sig") as file:
        lines = list(islice(file, HEADER_WITHIN))
    wanted = {plain(name) for name in required}
    found = [
        (header, number, separator)
        for number, line in enumerate(lines)
        for separator in ",;\t|"
        if len(line) < csv.field_size_limit()
        if wanted <= set(map(plain, header := next(csv.reader([line], delimiter=separator), [])))
    ]
    if not found:
        first = next((line.strip() for line in lines if line.strip()), "")
        raise NoHeaderError(
            f"{path}: none of the first {HEADER_WITHIN} rows is a header with `{'` and `'.join(required)}`. "
            f"The first is {first[:120]!r}. Rename the columns, or give their names under `dataset`"
        )
    return found[0]


def _read_csv(path: Path, header: list[str], skipped: int, separator: str, textual: Sequence[str]) -> Any:
    ragged: list[Any] = []

    def on_ragged_row(row: Any) -> str:
        if row.text.strip(f' \t"{separator}'):
            ragged.append(row)
            return "error"
        return "skip"

    try:
        return pyarrow.csv.read_csv(
            path,
            # One thread, because only then does Arrow number a ragged row.
            pyarrow.csv.ReadOptions(use_threads=False, block_size=1 << 24, skip_rows=skipped + 1, column_names=header),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged_row,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(textual, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        )
    except pa.ArrowInvalid as error:
        if ragged:
            _refuse_open_quotes(path, skipped, separator)
            row = ragged[0]
            raise DataError(
                f"{path}, row {row.number}: has {row.actual_columns} fields where the header has "
                f"{row.expected_columns}: {row.text[:120]!r}. Quote a value that holds {separator!r}"
            ) from error
        if "Empty CSV" in str(error) or "Could not skip" in str(error):
            return pa.table([pa.array([], pa.string())] * len(header), names=header)
        raise


def _has_line_breaks(table: Any) -> bool:
    texts = [column for column in table.columns if pa.types.is_string(column.type)]
    return any(pc.any(pc.match_substring(column, sign)).as_py() for column in texts for sign in "\n\r")


def _refuse_open_quotes(path: Path, skipped: int, separator: str) -> None:
    """Arrow lets a quote that is never closed swallow the rows after it. Python's strict reader notices."""
    limit = csv.field_size_limit(2**31 - 1)
    try:
        with io.TextIOWrapper(pa.input_stream(path), encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(islice(file, skipped, None), delimiter=separator, strict=True)
            for row in count(skipped + 1):
                first_line = reader.line_num + 1
                try:
                    next(reader)
                except StopIteration:
                    return
                except csv.Error:
                    if reader.line_num > first_line:
                        raise DataError(
                            f"{path}, row {row}: a quote opens here and is not closed, so it would swallow the next "
                            'rows. Close it, or write a quote within a quoted text as ""'
                        ) from None
    finally:
        csv.field_size_limit(limit)


def _tidy(path: Path, table: Any, first_row: int, separator: str | None) -> Table:
    # Unnamed columns are a data frame's index, or a spreadsheet's empty margin.
    named = [i for i, name in enumerate(table.column_names) if not re.fullmatch(r"\s*|Unnamed: \d+|__index.*", name)]
    table = table.select(named)
    names = {plain(name): name.strip() for name in table.column_names}
    if len(names) < table.num_columns:
        keys = [plain(name) for name in table.column_names]
        raise DataError(f"{path}: there are two columns named `{next(k for k in keys if keys.count(k) > 1)}`")
    filled = np.zeros(table.num_rows, dtype=bool)
    for column in table.columns:
        if not filled.all():
            blank = pc.utf8_is_space(column).fill_null(True) if pa.types.is_string(column.type) else column.is_null()
            filled |= ~blank.to_numpy()
    table = table if filled.all() else table.filter(filled)
    return Table(path, dict(zip(names, table.columns)), names, first_row + np.flatnonzero(filled), separator)
