"""Published settings, from tables with a row for each data set and size."""

from __future__ import annotations

import csv
from collections.abc import Mapping
from functools import cache
from math import log
from pathlib import Path
from typing import Any

from dglmodels.spec.method import DataInfo, Default

_FALLBACK = "planetoid/citeseer", "60"


def published_rows(table: Path, info: DataInfo) -> list[dict[str, str]]:
    """This data set's, by rising size. Any other data set gets Citeseer's at 60 nodes."""
    return [row for row in _read(table) if row["dataset"] == info.name] or [_fallback_row(table)]


def usual_settings(table: Path) -> dict[str, Any]:
    """Those for a data set that the table does not have."""
    return _settings(_fallback_row(table))


def published_defaults(table: Path, nodes: int, info: DataInfo) -> dict[str, Default]:
    """Those of the size that is nearest to `nodes`."""
    row = min(published_rows(table, info), key=lambda row: abs(log(int(row["distill.nodes"]) / max(nodes, 1))))
    source = f"published for {row['dataset']} at {row['distill.nodes']} nodes"
    return {name: Default(value, source) for name, value in _settings(row).items()}


def _fallback_row(table: Path) -> dict[str, str]:
    return next(row for row in _read(table) if (row["dataset"], row["distill.nodes"]) == _FALLBACK)


def _settings(row: Mapping[str, str]) -> dict[str, Any]:
    return {name: _value(name, text) for name, text in row.items() if name not in ("dataset", "distill.nodes")}


def _value(name: str, text: str) -> Any:
    if name.endswith(("epochs", "steps", "nodes")):
        return int(text)
    return text if text.isalpha() else float(text)


@cache
def _read(table: Path) -> list[dict[str, str]]:
    with table.open() as file:
        return list(csv.DictReader(file))
