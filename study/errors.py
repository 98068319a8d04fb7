"""The errors that users are meant to read."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches

_SHOWN = 30


class StudyError(ValueError):
    """A bad file, argument or request. Nothing was trained; the command exits with status 2."""

    def __init__(self, *problems: str) -> None:
        self.problems = list(dict.fromkeys(problems))
        more = [f"... and {len(self.problems) - _SHOWN} more"] if len(self.problems) > _SHOWN else []
        super().__init__("\n".join(self.problems[:_SHOWN] + more))


class RunError(RuntimeError):
    """A run could not go on. What had finished is stored; the command exits with status 1."""


def did_you_mean(word: object, options: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing."""
    word, options = str(word).lower(), list(options)
    # A name without its section, or with letters swapped, is surer than a mere likeness.
    close = [option for option in options if option.endswith(f".{word}") or sorted(option) == sorted(word)]
    close = close or get_close_matches(word, options, 1)
    return f" Did you mean {' or '.join(close[:3])}?" if close else ""
