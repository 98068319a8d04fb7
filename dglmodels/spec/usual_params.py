"""The kinds of parameter that most stages have, each with its limits and search range."""

from __future__ import annotations

from collections.abc import Callable

from dglmodels.spec.config import Config
from dglmodels.spec.params import Param, Range

When = Callable[[Config], bool] | None


def learning_rate(name: str, default: float, about: str = "Learning rate", when: When = None) -> Param:
    return Param(name, float, default, about, above=0, search=Range(1e-4, 0.1, log=True), when=when, per_member=True)


def weight_decay(name: str, default: float, about: str = "Weight decay", when: When = None) -> Param:
    search = Range(1e-6, 0.05, log=True)
    return Param(name, float, default, about, at_least=0, search=search, when=when, per_member=True)


def dropout(name: str, default: float | None, about: str = "Dropout rate", when: When = None) -> Param:
    return Param(name, float, default, about, at_least=0, below=1, search=Range(0, 0.8), when=when, per_member=True)


def epochs(
    name: str, default: int, about: str = "Epochs, with validation after each", least: int = 1, when: When = None
) -> Param:
    search = Range(default // 4, default * 3, log=True)
    return Param(name, int, default, about, at_least=least, search=search, when=when)
