"""Tables as LaTeX, Markdown and CSV. Whatever users wrote stays text."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable
from functools import lru_cache

from pylatexenc.latexencode import UnicodeToLatexEncoder

from study.report.table import Table
from study.spreadsheet import inert

_ROWS_ON_A_PAGE = 40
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
    """A booktabs table, to \\input. A long one breaks across pages, and needs the package longtable too."""
    header, *body = (" & ".join(line) + r" \\" for line in _lines(table, _latex, r"\textbf{%s}"))
    alignment = "".join("r" if numeric else "l" for numeric in table.numeric)
    caption, head = rf"\caption{{{_latex(table.caption)}}}", [r"\toprule", header, r"\midrule"]
    if len(body) > _ROWS_ON_A_PAGE:
        lines = [r"% Needs \usepackage{booktabs,longtable}", rf"\begin{{longtable}}{{{alignment}}}", rf"{caption} \\"]
        lines += [*head, r"\endfirsthead", *head, r"\endhead", r"\bottomrule", r"\endfoot", *body, r"\end{longtable}"]
    else:
        lines = [r"\begin{table}", r"\centering", caption, rf"\begin{{tabular}}{{{alignment}}}"]
        lines += [*head, *body, r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    return "\n".join([*lines, ""])


def to_csv(table: Table) -> str:
    """As it is shown. The mark at its start makes a spreadsheet read it as UTF-8."""
    lines = (map(inert, line) for line in [table.header, *table.body])
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(lines)
    return f"\N{BYTE ORDER MARK}{text.getvalue()}"


def to_markdown(table: Table) -> str:
    header, *body = _lines(table, _markdown, "**%s**")
    rule = ["--:" if numeric else "---" for numeric in table.numeric]
    return "".join(f"| {' | '.join(line)} |\n" for line in (header, rule, *body)) + f"\n{_markdown(table.caption)}\n"


FORMATS = {".tex": to_latex, ".md": to_markdown, ".csv": to_csv}
