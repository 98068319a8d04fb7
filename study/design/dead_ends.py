"""Where a range cannot be widened, so that a report does not advise it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from dglmodels.spec.config import Config
from study.design.configuration import Configuration, Resolver

_STEP = 1e-6


def numeric_ends(tried: Mapping[str, Sequence[Any]]) -> dict[str, tuple[float, float]]:
    """The least and the greatest value of each parameter that took several numbers."""
    numbers = {name: {value for value in values if type(value) in (int, float)} for name, values in tried.items()}
    return {name: (min(values), max(values)) for name, values in numbers.items() if len(values) > 1}


def dead_ends(
    resolver: Resolver,
    settings: Config,
    configuration: Configuration,
    ends: Mapping[str, tuple[float, float]],
    is_allowed: Callable[[Config], bool] = lambda params: True,
) -> list[tuple[str, float]]:
    """The parameters and ends at which a step further out makes this configuration impossible."""
    if configuration.own_models:  # checking other values would build the model
        return []
    found = []
    for name in ends.keys() & configuration.params.keys():
        param = configuration.method.param(name)
        assert param
        for direction, end in zip((-1, 1), ends[name]):
            step = 1 if param.type is int else _STEP * (abs(end) or 1)
            try:
                further = resolver.resolve({**settings, name: param.check(end + direction * step)})
            except ValueError:
                continue  # a parameter's own limits are in the manifest
            if further.problems or not is_allowed(further.params):
                found.append((name, end))
    return sorted(found)
