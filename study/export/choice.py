"""Which configuration `study export` and `study predictions` take."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from dglmodels.errors import did_you_mean
from dglmodels.spec.method import Method
from study.errors import StudyError
from study.methods.lookup import find_method
from study.report.commands import only_options
from study.report.results import Results
from study.report.scoreboard import ScoredRow
from study.report.wording import counted
from study.spec.yaml_file import inline


@dataclass(frozen=True)
class Choice:
    row: ScoredRow
    explanation: list[str]
    """Why this one, and how to get another."""


def choose(results: Results, only: Sequence[tuple[str, Any]], suffix: str | None) -> Choice:
    """The best on validation nodes of those that the file can hold. A control is taken only if nothing else matches."""
    manifest = results.manifest
    matching = _matching(results, only)

    @cache
    def method_named(name: str) -> Method:
        return find_method(name, Path(manifest.folder)).method

    def types_of(row: ScoredRow) -> Sequence[str | None]:
        method = method_named(row.method)
        if method.export is None:
            return []
        return method.export_types(row.params) if method.export_types else [suffix]

    def is_control(row: ScoredRow) -> bool:
        method = method_named(row.method)
        return method.is_control is not None and method.is_control(row.params)

    wanted = [row for row in matching if not is_control(row)] or matching
    types = list(dict.fromkeys(kind for row in wanted for kind in types_of(row)))
    if not types:
        raise StudyError(_nothing_to_export(wanted[0], method_named(wanted[0].method)))
    suffix = types[0] if suffix is None else suffix
    fitting = [row for row in wanted if suffix in types_of(row)]
    if not fitting:
        raise StudyError(f"nothing here can be written as {suffix or 'that'}: choose {' or '.join(map(str, types))}")
    chosen = _best_of(results, fitting, is_narrowed=bool(only))
    best, explanation = chosen.row, chosen.explanation
    if is_control(best):
        explanation.append("It is a control.")
    if controls := len(matching) - len(wanted):
        explanation.append(f"Passed over: {counted(controls, 'control')}.")
    if unfit := len(wanted) - len(fitting):
        explanation.append(f"Passed over: {counted(unfit, 'configuration')} that {suffix} cannot hold.")
    others = [row for row in results.with_role("design", "winner") if row is not best and row.is_complete]
    if other := next((row for row in others if types_of(row)), None):
        explanation.append(f"To export another, name it, as in {only_options(results, other)}")
    return Choice(best, explanation)


def choose_scored(results: Results, only: Sequence[tuple[str, Any]]) -> Choice:
    """The best on validation nodes, as in the report."""
    return _best_of(results, _matching(results, only), is_narrowed=bool(only))


def _best_of(results: Results, rows: Sequence[ScoredRow], is_narrowed: bool) -> Choice:
    finished = [row for row in rows if row.is_complete]
    if not finished:
        raise _nothing_finished(results, is_narrowed)
    datasets = list(dict.fromkeys(row.coordinates["dataset"] for row in finished))
    if len(datasets) > 1:
        raise StudyError(f"choose a data set with --only dataset=NAME: {', '.join(datasets)}")
    explanation = []
    if len(finished) > 1:
        explanation.append(f"It is the best on validation nodes of {counted(len(finished), 'configuration')}.")
    return Choice(results.best_of(finished) or finished[0], explanation)


def _nothing_finished(results: Results, is_narrowed: bool) -> StudyError:
    return StudyError(f"{results.manifest.name} has no finished configuration{' that matches' if is_narrowed else ''}")


def _matching(results: Results, only: Sequence[tuple[str, Any]]) -> list[ScoredRow]:
    rows, axes = results.with_role("design", "winner"), [*results.manifest.columns, "method"]
    for name, value in only:
        if name not in axes:
            raise StudyError(f"--only {name}: the study has no such axis.{did_you_mean(name, axes)}")
        rows = [row for row in rows if inline(value) in _values(row, name)]
    if not rows:
        raise _nothing_finished(results, is_narrowed=bool(only))
    return rows


def _values(row: ScoredRow, axis: str) -> list[str]:
    """Several, where values of the axis came to one configuration."""
    own = row.method if axis == "method" else row.coordinates[axis]
    return [inline(value) for value in (own, *row.aliases.get(axis, ()))]


def _nothing_to_export(row: ScoredRow, method: Method) -> str:
    if method.export and row.params.get("data.features") == "text":
        return "this model reads text embeddings, so it cannot run without the encoder and is not exported"
    return f"the method {row.method} defines nothing to export"
