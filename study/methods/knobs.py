"""The kinds of parameter that most stages have, each with its limits and search range."""

from __future__ import annotations

from collections.abc import Callable

from study.interface.params import Config, Param, Range

When = Callable[[Config], bool] | None


def rate(name: str, default: float, about: str = "Adam's learning rate", when: When = None) -> Param:
    return Param(name, float, default, about, above=0, search=Range(1e-4, 0.1, log=True), when=when)


def decay(name: str, default: float, about: str = "Adam's weight decay", when: When = None) -> Param:
    return Param(name, float, default, about, at_least=0, search=Range(1e-6, 0.05, log=True), when=when)


def dropout(name: str, default: float, about: str = "Dropout rate", when: When = None) -> Param:
    return Param(name, float, default, about, at_least=0, below=1, search=Range(0, 0.8), when=when)


def epochs(name: str, default: int, about: str = "Epochs, with validation after each", least: int = 1) -> Param:
    return Param(name, int, default, about, at_least=least, search=Range(default // 4, default * 3, log=True))
