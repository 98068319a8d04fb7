"""Text in CSV files."""

from __future__ import annotations

import re
from typing import Any


def inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula, so such text gets the usual leading apostrophe."""
    is_formula = isinstance(value, str) and re.match(r" *[=+@\t\r-]", value) and not re.fullmatch(r"[+-][\d.]+", value)
    return f"'{value}" if is_formula else value
