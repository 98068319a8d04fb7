"""The further pairs that `report.compare` asks for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from math import comb
from typing import Any

from study.spec.yaml_file import inline

MOST_PAIRS = 2000
Side = str | Mapping[str, Any]
"""A variant's name, or values of varied settings."""


def design_axes(grid: Sequence[str], columns: Sequence[str], swept: Sequence[str]) -> list[str]:
    """The columns that tell a design's rows apart. What a variant or a search sets follows from them."""
    return list(dict.fromkeys([*grid, *(["variant"] if "variant" in columns else []), *swept]))


def pair_coordinates(coordinates: Mapping[str, Any], points: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """A row counts as lying at its first grid point, also on an axis that cannot act on it."""
    return {**coordinates, **points[0]}


def named_pairs[Name](
    first: Side, second: Side, rows: Mapping[Name, Mapping[str, Any]], axes: Sequence[str]
) -> list[tuple[Name, Name]]:
    """Each row with the values of `first`, and the row with those of `second` that agrees with it on the other axes.

    `rows` holds each row's coordinates.
    """
    ours, theirs = values_of(first), values_of(second)
    others = [name for name in axes if name not in ours and name not in theirs]
    partners = {_place(row, others): name for name, row in rows.items() if _has(row, theirs)}
    places = {name: _place(row, others) for name, row in rows.items() if _has(row, ours)}
    return [(name, partners[place]) for name, place in places.items() if partners.get(place, name) != name]


def all_pairs[Name](rows: Mapping[Name, Mapping[str, Any]], axes: Sequence[str]) -> Iterator[tuple[Name, Name]]:
    """The later of two rows comes first, as it does beside its reference."""
    for group in _groups(rows, axes):
        yield from ((later, earlier) for earlier, later in combinations(group, 2))


def pair_problems[Name](compare: Any, rows: Mapping[Name, Mapping[str, Any]], axes: Sequence[str]) -> Iterator[str]:
    if compare == "all":
        if (count := sum(comb(len(group), 2) for group in _groups(rows, axes))) > MOST_PAIRS:
            yield f"report.compare: all would be {count:,} pairs, above the limit of {MOST_PAIRS:,}. Name some"
        return
    for first, second in compare or ():
        if not named_pairs(first, second, rows, axes):
            yield f"report.compare: no two configurations differ just as {inline(first)} and {inline(second)} do"


def values_of(side: Side) -> Mapping[str, Any]:
    return {"variant": side} if isinstance(side, str) else side


def _groups[Name](rows: Mapping[Name, Mapping[str, Any]], axes: Sequence[str]) -> list[list[Name]]:
    """Variants meet at each grid point. Without variants, all the rows of a data set do."""
    shared = [name for name in axes if name != "variant"] if "variant" in axes else ["dataset"]
    groups = defaultdict(list)
    for name, row in rows.items():
        groups[_place(row, shared)].append(name)
    return list(groups.values())


def _has(row: Mapping[str, Any], values: Mapping[str, Any]) -> bool:
    return all(row.get(name) == value for name, value in values.items())


def _place(row: Mapping[str, Any], axes: Sequence[str]) -> tuple[str, ...]:
    return tuple(repr(row.get(name)) for name in axes)
