"""The errors that users are meant to read."""

from __future__ import annotations

_SHOWN = 30


class StudyError(ValueError):
    """A bad file, argument or request. Nothing was trained; the command exits with status 2."""

    def __init__(self, *problems: str) -> None:
        self.problems = list(dict.fromkeys(problems))
        more = [f"... and {len(self.problems) - _SHOWN} more"] if len(self.problems) > _SHOWN else []
        super().__init__("\n".join(self.problems[:_SHOWN] + more))


class RunError(RuntimeError):
    """A run could not go on. What had finished is stored; the command exits with status 1."""
