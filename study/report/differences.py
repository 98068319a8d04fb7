"""The settings in which rows on one data set differ, whether or not the study names them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from study.spec.yaml_file import inline
from study.store.manifest import Row


def differing_settings(rows: Iterable[Row]) -> dict[str, list[str]]:
    """For each data set, the parameters that two of its rows have, with different values."""
    values: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for row in rows:
        for name, value in row.params.items():
            values[row.coordinates["dataset"]][name].add(repr(value))
    return {dataset: [name for name, seen in found.items() if len(seen) > 1] for dataset, found in values.items()}


def settings_text(params: Mapping[str, Any], names: Collection[str]) -> str:
    return ", ".join(f"{name}={inline(params[name])}" for name in names if name in params)
