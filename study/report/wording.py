"""Metrics and numbers as a reader sees them. Scores are shown in percent."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from math import ceil

from dglmodels.metrics import METRICS
from study.report.statistics import Comparison, Estimate

_WORDS = {"val": "validation", "f1": "F1", "ms": "(ms)", "mb": "(MB)", "pc1": "PC1", "pc2": "PC2", "pc3": "PC3"}


@cache
def metric_in(name: str) -> str | None:
    """The metric whose words stand whole in a name such as `backbone_test_macro_f1`. Of several, the longest."""
    found = [metric for metric in METRICS if re.search(rf"(^|[_/]){re.escape(metric)}($|_)", name)]
    return max(found, key=len, default=None)


def is_score(name: str) -> bool:
    return metric_in(name) is not None


def in_percent(name: str) -> bool:
    metric = metric_in(name)
    return metric is not None and METRICS[metric].in_percent


def scale(name: str) -> int:
    return 100 if in_percent(name) else 1


def words(name: str) -> str:
    if metric := metric_in(name):
        name = name.replace(metric, METRICS[metric].title)
    elif "." in name:
        return name
    return " ".join(_WORDS.get(word, word) for word in name.split("_"))


def title(name: str) -> str:
    text = f"{words(name)} (%)" if in_percent(name) else words(name)
    return text if "." in name else text[0].upper() + text[1:]


def difference(name: str, value: float) -> str:
    return f"{number(name, value)} points" if in_percent(name) else number(name, value)


def number(metric: str, value: float, signed: bool = False) -> str:
    sign = "+" if signed else ""
    if in_percent(metric):
        return f"{round(100 * value, 1) + 0.0:{sign}.1f}"
    return f"{value:{sign},.0f}" if abs(value) >= 1000 else f"{value:{sign}.3g}"


def with_spread(metric: str, estimate: Estimate, spread: str = "interval", signed: bool = False) -> str:
    width = {"interval": estimate.margin, "std": estimate.std}.get(spread)
    return number(metric, estimate.mean, signed) + ("" if width is None else f" ± {number(metric, width)}")


def p_value(value: float | None) -> str:
    if value is None:
        return "–"
    return "< 0.001" if value < 1e-3 else f"{value:.3f}"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def gap(metric: str, estimate: Estimate) -> str:
    """The size of a difference, such as `3.2 ± 0.4 points`."""
    text = with_spread(metric, Estimate(estimate.count, abs(estimate.mean), estimate.std, estimate.margin))
    return f"{text} points" if in_percent(metric) else text


def verdict(metric: str, comparison: Comparison, margin: float | None = None) -> str:
    """An open one says what would settle it. `margin` is the difference that does not matter."""
    bound = comparison.bound
    if bound is None or comparison.is_resolved:
        return comparison.verdict
    if margin is not None and bound <= margin:
        return f"{comparison.verdict}; within the margin of {margin * scale(metric):g}"
    if seeds := comparison.seeds_to_resolve:
        return f"{comparison.verdict}; about {seeds} would do"
    rounded_up = ceil(1000 * bound - 1e-9) / 1000 if in_percent(metric) else bound
    return f"{comparison.verdict}; within {difference(metric, rounded_up)}"


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def size(count: int) -> str:
    """Of so many bytes."""
    return f"{count / 2**30:,.1f} GB" if count >= 2**30 else f"{count / 2**20:,.1f} MB"
