"""A design's configurations in the order of their validation scores."""

from __future__ import annotations

from dataclasses import dataclass

from study.report.scoreboard import Scoreboard
from study.report.statistics import LEVEL, Comparison

BEST, TIED, BEHIND = "best", "tied with the best", "behind"


@dataclass(frozen=True)
class Standing:
    rank: int
    gap: Comparison | None
    """To the best, on validation nodes."""

    @property
    def verdict(self) -> str:
        """Without Holm's correction, under which a large grid would call nearly all its rows tied."""
        if self.rank == 1:
            return BEST
        if self.gap is None or self.gap.p_value is None:
            return ""
        return BEHIND if self.gap.p_value < LEVEL else TIED


def standings(scoreboard: Scoreboard) -> dict[str, Standing]:
    """By the id of each finished row, for each data set from the best down."""
    metric, found = scoreboard.selection_metric, {}
    for rows in scoreboard.by_dataset("design").values():
        scored = [row for row in rows if row.is_complete and row.estimate(metric)]
        ranked = sorted(scored, key=lambda row: -scoreboard.merit(row))
        for rank, row in enumerate(ranked, 1):
            gap = Comparison.paired(row.values(metric), ranked[0].values(metric), scoreboard.sign)
            found[row.id] = Standing(rank, gap if rank > 1 else None)
    return found
