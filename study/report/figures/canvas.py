"""What the figures share: their look, their axes and their files."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import ceil
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from study.report.findings import is_numeric
from study.report.results import Results
from study.spec.yaml_file import inline

COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C6D31")
GREY = "#8a8f98"
_STYLE: Any = {
    "text.parse_math": False,  # a $ in a name is a dollar
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#ececec",
    "legend.frameon": False,
    "pdf.fonttype": 42,
}


@dataclass(frozen=True)
class Picture:
    name: str
    section: str
    caption: str
    png: bytes
    pdf: bytes


@contextmanager
def style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        yield


def panels(count: int, columns: int, height: float = 2.7, width: float = 3.9) -> tuple[Figure, list[Any]]:
    columns = min(count, columns)
    rows = ceil(count / columns)
    figure = Figure((max(width * columns, 5.5), height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def finish(figure: Figure, name: str, section: str, caption: str) -> Picture:
    png, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=150)
    figure.set_layout_engine("none")  # the layout is found once
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Picture(
        re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:80], section, caption, png.getvalue(), pdf.getvalue()
    )


def intervals(results: Results) -> str:
    """The end of a caption."""
    return (
        ", with 95% intervals over seeds."
        if any(len(row.cell_results) > 1 for row in results.rows)
        else ", at one seed."
    )


def shortened(text: str, length: int = 48) -> str:
    return text if len(text) <= length else f"{text[: length // 2 - 1]}…{text[-length // 2 :]}"


def lay_out_values(axes: Any, values: Sequence[Any]) -> dict[str, float]:
    """Set the x axis for these values, and return each one's position by its spelling.

    Numbers that span decades get a log axis, with 0 one step to the left of the smallest.
    """
    distinct = list({inline(value): value for value in values}.values())
    if is_numeric(distinct):
        places = {inline(value): float(value) for value in sorted(distinct)}
        positive = [value for value in distinct if value > 0]
        if positive and min(distinct) >= 0 and max(positive) / min(positive) >= 8:
            axes.set_xscale("log")
            places |= {name: min(positive) / 10 for name, value in places.items() if value == 0}
    else:
        places = {inline(value): float(index) for index, value in enumerate(distinct)}
        axes.set_xlim(-0.5, len(places) - 0.5)
    labelled = list(places.items())[:: ceil(len(places) / 9)]
    crowded = sum(len(name) + 2 for name, _ in labelled) > 48
    slanted = {"rotation": 30, "ha": "right"} if crowded else {}
    axes.set_xticks([place for _, place in labelled], [shortened(name, 24) for name, _ in labelled], **slanted)
    axes.minorticks_off()
    return places
