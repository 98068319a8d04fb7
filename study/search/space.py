"""The values that a search may try."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from math import isclose
from typing import Any

from dglmodels.spec.params import Range
from study.design.expansion import Slot, space_of
from study.spec.study import Study
from study.spec.yaml_file import inline


@dataclass(frozen=True)
class Space:
    dimensions: Mapping[str, Range | Sequence[Any]]
    whole_numbers: Collection[str] = ()

    @staticmethod
    def of(study: Study, slot: Slot) -> Space:
        method = slot.configuration.method
        dimensions, whole_numbers = {}, set()
        for name, given in space_of(study, slot.variant).items():
            if param := method.param(name):
                dimensions[name] = given
                has_whole_ends = isinstance(given, Range) and isinstance(given.low, int) and isinstance(given.high, int)
                if param.type is int or (param.type is object and has_whole_ends):
                    whole_numbers.add(name)
        return Space(dimensions, whole_numbers)

    def values(self, sampled: Mapping[str, Any]) -> dict[str, Any]:
        """A sampler's parameters as a study file would give them."""
        values = {}
        for name, given in self.dimensions.items():
            if not isinstance(given, Range):
                values[name] = next(choice for choice in given if storable(choice) == sampled[name])
            elif isinstance(sampled[name], float):
                # Four digits are plenty, and make a winner that people can read and type.
                rounded = float(f"{sampled[name]:.{12 if given.step else 4}g}")
                values[name] = rounded if given.low <= rounded <= given.high else sampled[name]
            else:
                values[name] = sampled[name]
        return values

    def locate(self, params: Mapping[str, Any], preferred: Mapping[str, Any]) -> dict[str, Any] | None:
        """Where a configuration lies in the space, if it does. What cannot act takes a `preferred` value, or any."""
        values = {}
        for name, given in self.dimensions.items():
            if name in params:
                values[name] = params[name]
            elif name in preferred and self._holds(name, preferred[name]):
                values[name] = preferred[name]
            else:
                values[name] = given.low if isinstance(given, Range) else given[0]
        return values if all(self._holds(name, value) for name, value in values.items()) else None

    def _holds(self, name: str, value: Any) -> bool:
        given = self.dimensions[name]
        if not isinstance(given, Range):
            return value in given
        if not (isinstance(value, int | float) and given.low <= value <= given.high):
            return False
        step = given.step or (1 if name in self.whole_numbers else None)
        return step is None or isclose(steps := (value - given.low) / step, round(steps), abs_tol=1e-9)


def storable(choice: Any) -> Any:
    return inline(choice) if isinstance(choice, list | dict) else choice
