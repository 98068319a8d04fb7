"""A table before any format, and the texts that many tables share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from study.report import wording
from study.report.scoreboard import Scoreboard, ScoredRow
from study.report.statistics import Comparison
from study.spec.yaml_file import inline

BOLD_NOTE = " Bold: the best on validation nodes."
COMPARISON_HEADER = ["Difference", "p (Holm)", "Verdict"]
_SPREADS = {"interval": " ± half the 95% interval", "std": " ± the standard deviation", "none": ""}


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    header: Sequence[str]
    body: Sequence[Sequence[str]]
    _: KW_ONLY
    labels: int
    """So many columns say what a row is. The others hold numbers, but for a verdict."""
    section: str = "More tables"
    bold: set[tuple[int, int]] = field(default_factory=set)
    """Rows and columns."""
    shades: Mapping[tuple[int, int], float] = field(default_factory=dict)
    """From 0 to 1, for a page."""

    @property
    def numeric(self) -> list[bool]:
        return [index >= self.labels and name != "Verdict" for index, name in enumerate(self.header)]

    @property
    def stem(self) -> str:
        return "".join(letter if letter.isalnum() else "_" for letter in self.name)


def shown(value: Any) -> str:
    return "–" if value is None else inline(value)


def score_text(scoreboard: Scoreboard, row: ScoredRow, metric: str) -> str:
    if failed := row.count("failed"):
        return f"{failed} of {len(row.cell_results)} failed"
    estimate = row.estimate(metric)
    if estimate is None:
        return "–"
    partial = f" ({estimate.count} of {len(row.cell_results)})" if row.count("pending") else ""
    return wording.with_spread(metric, estimate, scoreboard.manifest.report["spread"]) + partial


def comparison_texts(metric: str, comparison: Comparison, margin: float | None) -> list[str]:
    """Under `COMPARISON_HEADER`."""
    difference = wording.with_spread(metric, comparison.difference, signed=True)
    return [difference, wording.p_value(comparison.p_holm), wording.verdict(metric, comparison, margin)]


def seeds_caption(scoreboard: Scoreboard, rows: Sequence[ScoredRow]) -> str:
    counts = sorted({len(row.cell_results) for row in rows} or {0})
    seeds = counts[0] if len(counts) == 1 else f"{counts[0]} to {counts[-1]}"
    if seeds == 1:
        return "One seed, so no interval."
    fresh = "fresh " if any(row.role == "winner" for row in rows) else ""
    caption = f"Mean over {seeds} {fresh}seeds{_SPREADS[scoreboard.manifest.report['spread']]}."
    if any(row.params.get("data.test_seed") is not None for row in rows):
        caption += " The test nodes were set aside once, so the spread says nothing about other test nodes."
    return caption


def paired_caption(metric: str, comparisons: Sequence[Comparison]) -> str:
    has_intervals = any(comparison.p_holm is not None for comparison in comparisons)
    ending = ", ± half the 95% interval." if has_intervals else "."
    return f"Differences in {wording.words(metric)} are paired by seed{ending}"
