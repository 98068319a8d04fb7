"""cells.csv and summary.csv."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd

from study.report.results import Results, Row
from study.report.search import pareto_front
from study.spec.yaml_file import inline
from study.spreadsheet import inert

SCORES = ("val_accuracy", "val_macro_f1", "test_accuracy", "test_macro_f1")
_COMPARISON = ("reference", "difference", "difference_low", "difference_high", "p_value", "p_holm", "verdict")


def cells_frame(results: Results) -> pd.DataFrame:
    rows = [
        {**cell.metrics, **_labels(results, row), "seed": cell.seed, "status": cell.status, "error": cell.error}
        for row in results.rows
        for cell in row.cells
        if cell.status != "pending"
    ]
    dataset, *others = _label_columns(results)
    return _frame(rows, [dataset, "seed", "status", *others, *SCORES, *results.metrics, "error"])


def summary_frame(results: Results) -> pd.DataFrame:
    metrics, front = list(dict.fromkeys([*SCORES, *results.metrics])), pareto_front(results)
    best = {row.entry.id for row in results.best.values()}
    rows = []
    for row in results.rows:
        entry = row.entry
        values = _labels(results, row) | {"seeds": row.count("ok") + row.count("pruned"), "failed": row.count("failed")}
        values |= {"best": entry.id in best, "pruned": entry.pruned, "pareto": entry.id in front}
        for metric in metrics:
            if estimate := row.estimate(metric):
                values |= {f"{metric}_mean": estimate.mean, f"{metric}_std": estimate.std}
                if estimate.margin is not None:
                    values |= {
                        f"{metric}_low": estimate.mean - estimate.margin,
                        f"{metric}_high": estimate.mean + estimate.margin,
                    }
        if comparison := results.comparisons.get(entry.id):
            mean, margin = comparison.difference.mean, comparison.difference.margin
            ends = (None, None) if margin is None else (mean - margin, mean + margin)
            reference = results.name_of(results.by_id[str(entry.reference)])
            values |= dict(
                zip(_COMPARISON, (reference, mean, *ends, comparison.p_value, comparison.p_holm, comparison.verdict))
            )
        rows.append(values)
    flags = ["best", *["pruned"] * bool(results.manifest.search), *["pareto"] * bool(front)]
    scores = [f"{metric}_{part}" for metric in SCORES for part in ("mean", "std", "low", "high")]
    others = [f"{metric}_{part}" for metric in metrics for part in ("mean", "std")]
    return _frame(rows, [*_label_columns(results), "seeds", "failed", *flags, *scores, *_COMPARISON, *others])


def to_csv(frame: pd.DataFrame) -> str:
    textual = [name for name in frame if not pd.api.types.is_numeric_dtype(frame[name])]
    safe = frame.assign(**{name: frame[name].astype(object).map(inert) for name in textual}).rename(columns=inert)
    return str(safe.to_csv(index=False, lineterminator="\n"))


def _label_columns(results: Results) -> list[str]:
    return [
        *results.manifest.columns,
        *results.unnamed_columns,
        *(["role", "trial"] if results.manifest.search else []),
    ]


def _labels(results: Results, row: Row) -> dict[str, Any]:
    values = row.entry.labels | {name: row.entry.params.get(name) for name in results.unnamed_columns}
    labels = {name: inline(value) if isinstance(value, list | dict) else value for name, value in values.items()}
    return labels | {"role": row.entry.role, "trial": row.entry.trial}


def _frame(rows: Sequence[dict[str, Any]], columns: Sequence[str]) -> pd.DataFrame:
    frame = pd.DataFrame(rows, columns=list(dict.fromkeys(columns)))
    for name in frame:  # whole numbers stay whole beside gaps
        kinds = {type(row.get(name)) for row in rows}
        if kinds == {int, type(None)}:
            frame[name] = frame[name].astype("Int64")
    return frame
