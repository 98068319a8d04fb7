"""Each configuration's score against the time that it takes to label a new node."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from matplotlib.ticker import LogFormatter

from study.report import wording
from study.report.figures.canvas import COLORS, Picture, finish, intervals, keep_within_scores, panels, wrapped
from study.report.results import Results

_TIME = "new_node_ms"
_LOOKS = list(product("os^", COLORS))


def trade_offs(results: Results) -> Iterator[Picture]:
    metric, factor = results.score_metric, wording.scale(results.score_metric)
    for number, (dataset, rows) in enumerate(results.by_dataset("design", "winner").items(), 1):
        timed = [row for row in rows if row.estimate(_TIME) and row.estimate(metric)]
        shown = sorted(sorted(timed, key=results.merit)[-len(_LOOKS) :], key=lambda row: row.mean(_TIME) or 0)
        if len(shown) < 2:
            continue
        figure, (axes,) = panels(1, 1, height=max(3.6, 0.8 + 0.21 * len(shown)), width=9)
        handles, labels = [], []
        for row, (marker, color) in zip(shown, _LOOKS):
            score = row.estimate(metric)
            assert score
            margin = factor * (score.margin or 0)
            handles.append(
                axes.errorbar(row.mean(_TIME), factor * score.mean, margin, fmt=marker, color=color, elinewidth=0.6)
            )
            name, models = results.name_of(row, without=["dataset"]), results.language_models_of(row)
            labels.append(wrapped(f"{name} ({models})" if models else name, 70))
        axes.set(xscale="log", xlabel="Milliseconds to label a new node", ylabel=wording.title(metric))
        # The usual labels of a log axis are formulas, which are off so that users' text stays text.
        axes.xaxis.set_major_formatter(LogFormatter())
        axes.xaxis.set_minor_formatter(LogFormatter(labelOnlyBase=False))
        axes.set_title(wrapped(dataset))
        keep_within_scores(axes, metric)
        axes.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1))
        caption = f"The score against the median time to label one new node{intervals(results)}"
        if len(shown) < len(timed):
            caption += f" These are the {len(shown)} best of {len(timed):,}."
        yield finish(figure, "trade-off" if number == 1 else f"trade-off-{number}", "Trade-off", caption)
