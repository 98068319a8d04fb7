"""The error for data that cannot be used, and a hint for mistyped names."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches


class DataError(ValueError):
    """A data file cannot be used. The message names the file and the cause."""


def did_you_mean(word: object, options: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing."""
    word, by_lower_case = str(word).lower(), {option.lower(): option for option in options}
    # A name without its section, or with letters swapped, is surer than a mere likeness.
    close = [option for option in by_lower_case if option.endswith(f".{word}") or sorted(option) == sorted(word)]
    close = [by_lower_case[option] for option in close or get_close_matches(word, by_lower_case, 1)]
    return f" Did you mean {' or '.join(close[:3])}?" if close else ""
