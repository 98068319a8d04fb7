"""What the figures share: their look, their axes and their files."""

from __future__ import annotations

import io
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import ceil, inf
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from rich.cells import cell_len

from dglmodels.metrics import METRICS
from study.report import wording
from study.report.figures.fonts import Fonts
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
    "svg.fonttype": "path",
    "svg.hashsalt": "",
}
_PIXELS_AN_INCH = 105
_LETTERS_AN_INCH = 13


@dataclass(frozen=True)
class Picture:
    name: str
    section: str
    caption: str
    png: bytes
    pdf: bytes
    svg: bytes | None
    """Only where this machine lacks a font, so that the reader's browser draws the letters."""
    width: int
    """On a page, in pixels."""


@contextmanager
def style(fonts: Fonts) -> Iterator[None]:
    settings = _STYLE | {"font.family": fonts.families}
    if len(fonts.families) > 1:
        settings["pdf.fonttype"] = 3  # only TrueType fonts can be embedded whole
    if not fonts.has_every_letter:
        settings["svg.fonttype"] = "none"
    with matplotlib.rc_context(settings), warnings.catch_warnings(action="ignore", category=UserWarning):
        yield


def pages[Item](name: str, items: Sequence[Item], most: int) -> Iterator[tuple[str, Sequence[Item]]]:
    """What is too much for one figure goes on in `NAME-2`, and so on."""
    for number, start in enumerate(range(0, len(items), most), 1):
        yield name if number == 1 else f"{name}-{number}", items[start : start + most]


def panels(count: int, columns: int, height: float = 2.7, width: float = 3.9) -> tuple[Figure, list[Any]]:
    columns = min(count, columns)
    rows = ceil(count / columns)
    figure = Figure((max(width * columns, 5.5), height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def finish(figure: Figure, name: str, section: str, caption: str) -> Picture:
    def saved(kind: str, **options: Any) -> bytes:
        figure.savefig(content := io.BytesIO(), format=kind, **options)
        return content.getvalue()

    png = saved("png", dpi=150)
    figure.set_layout_engine("none")  # the layout is found once
    pdf = saved("pdf", metadata={"CreationDate": None})
    svg = saved("svg", metadata={"Date": None}) if matplotlib.rcParams["svg.fonttype"] == "none" else None
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[:80]
    return Picture(stem, section, caption, png, pdf, svg, round(_PIXELS_AN_INCH * figure.get_figwidth()))


def add_legend(figure: Figure, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """Above the panels. The figure grows to hold it."""
    columns = 2 if max(map(len, labels)) <= _LETTERS_AN_INCH * figure.get_figwidth() / 2 - 8 else 1
    texts = [wrapped(label, int(_LETTERS_AN_INCH * figure.get_figwidth()) - 8) for label in labels]
    figure.legend(handles, texts, loc="outside upper center", ncols=columns)
    figure.set_figheight(figure.get_figheight() + 0.19 * ceil(sum(text.count("\n") + 1 for text in texts) / columns))


def keep_within_scores(axes: Any, metric: str) -> None:
    """An interval over few seeds may reach past what a score can be."""
    low, high = axes.get_ylim()
    if wording.in_percent(metric):
        possible = 0.0, 100.0
    elif name := wording.metric_in(metric):
        possible = (-inf, 1.0) if METRICS[name].sign > 0 else (0.0, inf)
    else:
        return
    if low < possible[1] and high > possible[0]:
        axes.set_ylim(max(low, possible[0]), min(high, possible[1]))


def intervals(results: Results) -> str:
    """The end of a caption."""
    return (
        ", with 95% intervals over seeds."
        if any(len(row.cell_results) > 1 for row in results.rows)
        else ", at one seed."
    )


def wrapped(text: str, width: int = 48) -> str:
    """A wide letter counts twice."""
    return textwrap.fill(text, max(width * len(text) // max(cell_len(text), 1), 1))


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
    labelled = list(places.items())[:: ceil(len(places) / (9 if is_numeric(distinct) else 24))]
    crowded = sum(len(name) + 2 for name, _ in labelled) > 48
    slanted = {"rotation": 30, "ha": "right"} if crowded else {}
    axes.set_xticks([place for _, place in labelled], [wrapped(name, 24) for name, _ in labelled], **slanted)
    axes.minorticks_off()
    return places
