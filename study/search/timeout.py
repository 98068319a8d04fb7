"""When a search must stop asking for trials, to end within its timeout."""

from __future__ import annotations

from study.search.ladder import Ladder


class TimeBudget:
    def __init__(self, timeout: float | None, spent: float, ladder: Ladder) -> None:
        self.timeout, self.spent, self._ladder = timeout, spent, ladder
        self._rounds: list[tuple[float, int]] = []

    def spend(self, seconds: float, trials: int = 0) -> None:
        """`trials` have finished their first rung in that time."""
        self.spent += seconds
        if trials:
            self._rounds.append((seconds, trials))

    def is_up(self, asked: int, unfinished: int) -> bool:
        """Whether the time that is left is needed to finish the trials that have been asked for."""
        if self.timeout is None:
            return False
        rounds = self._rounds[1:]  # the first also started the workers, and trained what all trials share
        first_rung = self._ladder.step(0)
        work_done = first_rung.core_seconds * sum(trials for _, trials in rounds)
        pace = sum(seconds for seconds, _ in rounds) / work_done if work_done else 0
        work_left = first_rung * unfinished + self._ladder.work_from(1, asked)
        return self.spent + pace * work_left.core_seconds >= self.timeout
