"""cells.csv and summary.csv."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd

from dglmodels.metrics import usual_metrics
from study.report.ranking import BEST, TIED, standings
from study.report.scoreboard import Scoreboard, ScoredRow
from study.report.search import pareto_front
from study.report.statistics import COMPARISON_COLUMNS
from study.spec.yaml_file import inline
from study.spreadsheet import inert

_COMPARISON = ("reference", *COMPARISON_COLUMNS, "seeds_to_resolve")
_TRIAL_NOTES = ("is_paused", "breaks_a_constraint", "borrowed_from")


def cells_frame(scoreboard: Scoreboard) -> pd.DataFrame:
    rows = [
        {**cell.metrics, **_coordinates(scoreboard, row), "seed": cell.seed, "status": cell.status, "error": cell.error}
        for row in scoreboard.rows
        for cell in row.cell_results
        if cell.status != "pending"
    ]
    dataset, *others = _coordinate_columns(scoreboard)
    return _frame(
        rows, [dataset, "seed", "status", *others, *_leading_scores(scoreboard), *scoreboard.metrics, "error"]
    )


def summary_frame(scoreboard: Scoreboard) -> pd.DataFrame:
    metrics, front = list(dict.fromkeys([*_leading_scores(scoreboard), *scoreboard.metrics])), pareto_front(scoreboard)
    best = {row.id for row in scoreboard.best.values()}
    ranked, rows = standings(scoreboard), []
    for row in scoreboard.rows:
        values = _coordinates(scoreboard, row) | {
            "seeds": row.count("ok") + row.count("pruned"),
            "failed": row.count("failed"),
        }
        values |= {"best": row.id in best, "pruned": row.pruned, "pareto": row.id in front}
        values |= {name: getattr(row, name) for name in _TRIAL_NOTES}
        for metric in metrics:
            if estimate := row.estimate(metric):
                values |= {f"{metric}_mean": estimate.mean, f"{metric}_std": estimate.std}
                if estimate.margin is not None:
                    values |= {
                        f"{metric}_low": estimate.mean - estimate.margin,
                        f"{metric}_high": estimate.mean + estimate.margin,
                    }
        if comparison := scoreboard.comparisons.get(row.id):
            values |= comparison.as_columns() | {"seeds_to_resolve": comparison.seeds_to_resolve}
            values["reference"] = scoreboard.name_of(scoreboard.by_id[str(row.reference)])
        if standing := ranked.get(row.id):
            values |= {"rank": standing.rank, "tied_with_best": standing.verdict in (BEST, TIED)}
        rows.append(values)
    flags = ["best"]
    if scoreboard.manifest.search:
        flags.append("pruned")
    flags += [name for name in _TRIAL_NOTES if any(getattr(row, name) for row in scoreboard.rows)]
    if front:
        flags.append("pareto")
    scores = [f"{metric}_{part}" for metric in _leading_scores(scoreboard) for part in ("mean", "std", "low", "high")]
    others = [f"{metric}_{part}" for metric in metrics for part in ("mean", "std")]
    verdicts = [*_COMPARISON, *(["rank", "tied_with_best"] if ranked else [])]
    return _frame(rows, [*_coordinate_columns(scoreboard), "seeds", "failed", *flags, *scores, *verdicts, *others])


def to_csv(frame: pd.DataFrame) -> str:
    textual = [name for name in frame if not pd.api.types.is_numeric_dtype(frame[name])]
    safe = frame.assign(**{name: frame[name].astype(object).map(inert) for name in textual}).rename(columns=inert)
    return str(safe.to_csv(index=False, lineterminator="\n"))


def _leading_scores(scoreboard: Scoreboard) -> list[str]:
    return [f"{split}_{name}" for split in ("val", "test") for name in usual_metrics(scoreboard.manifest.metric)]


def _coordinate_columns(scoreboard: Scoreboard) -> list[str]:
    return [
        *scoreboard.manifest.columns,
        *scoreboard.unnamed_columns,
        *(["language_model"] if scoreboard.has_language_models else []),
        *(["role", "trial"] if scoreboard.manifest.search else []),
    ]


def _coordinates(scoreboard: Scoreboard, row: ScoredRow) -> dict[str, Any]:
    values = row.coordinates | {name: row.params.get(name) for name in scoreboard.unnamed_columns}
    shown = {name: inline(value) if isinstance(value, list | dict) else value for name, value in values.items()}
    return shown | {"language_model": scoreboard.language_models_of(row), "role": row.role, "trial": row.trial}


def _frame(rows: Sequence[dict[str, Any]], columns: Sequence[str]) -> pd.DataFrame:
    frame = pd.DataFrame(rows, columns=list(dict.fromkeys(columns)))
    for name in frame:  # whole numbers stay whole beside gaps
        kinds = {type(row.get(name)) for row in rows}
        if kinds == {int, type(None)}:
            frame[name] = frame[name].astype("Int64")
    return frame
