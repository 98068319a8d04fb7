"""Metrics and numbers as a reader sees them. Scores are shown in percent."""

from __future__ import annotations

from dglmodels.metrics import METRICS
from study.report.statistics import Estimate

_WORDS = {"val": "validation", "f1": "F1", "ms": "(ms)", "mb": "(MB)", "pc1": "PC1", "pc2": "PC2", "pc3": "PC3"}


def is_score(metric: str) -> bool:
    return any(name in metric for name in METRICS)


def scale(metric: str) -> int:
    return 100 if is_score(metric) else 1


def words(metric: str) -> str:
    if "." in metric and not is_score(metric):
        return metric
    for name, known in METRICS.items():
        metric = metric.replace(name, known.title)
    return " ".join(_WORDS.get(word, word) for word in metric.split("_"))


def title(metric: str) -> str:
    text = f"{words(metric)} (%)" if is_score(metric) else words(metric)
    return text if "." in metric else text[0].upper() + text[1:]


def number(metric: str, value: float, signed: bool = False) -> str:
    sign = "+" if signed else ""
    if is_score(metric):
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
