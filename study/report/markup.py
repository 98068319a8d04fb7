"""Tables as LaTeX and Markdown. Whatever users wrote stays text."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache

from pylatexenc.latexencode import UnicodeToLatexEncoder

from study.report.tables import Table

_ENCODER = UnicodeToLatexEncoder(unknown_char_warning=False, replacement_latex_protection="braces-all")


@lru_cache(maxsize=4096)
def _latex(text: str) -> str:
    # After \\ or a rule, a leading [ or * would be read as an option.
    escaped = _ENCODER.unicode_to_latex(" ".join(text.split())).replace("|", r"{\textbar}")
    return re.sub(r"^([\[*])", r"{\1}", escaped)


def _markdown(text: str) -> str:
    plain = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"([\\`*\[\]|~$]|(?<!\w)_|_(?!\w))", r"\\\1", plain)


def _lines(table: Table, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    return [
        [bold % escape(text) if (i, j) in table.bold else escape(text) for j, text in enumerate(line)]
        for i, line in enumerate([table.header, *table.body], -1)
    ]


def to_latex(table: Table) -> str:
    """A booktabs table, to \\input."""
    header, *body = (" & ".join(line) + r" \\" for line in _lines(table, _latex, r"\textbf{%s}"))
    alignment = "".join("r" if numeric else "l" for numeric in table.numeric)
    opening = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_latex(table.caption)}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
    ]
    return "\n".join(
        [*opening, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""]
    )


def to_markdown(table: Table) -> str:
    header, *body = _lines(table, _markdown, "**%s**")
    rule = ["--:" if numeric else "---" for numeric in table.numeric]
    return "".join(f"| {' | '.join(line)} |\n" for line in (header, rule, *body)) + f"\n{_markdown(table.caption)}\n"
