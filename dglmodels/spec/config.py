"""A configuration's values."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

Config = Mapping[str, Any]
"""Parameter values by dotted name."""


def section(config: Config, name: str) -> dict[str, Any]:
    """The values under `name`, by the rest of their names."""
    prefix = f"{name}."
    return {key.removeprefix(prefix): value for key, value in config.items() if key.startswith(prefix)}


def construct[Built](kind: Callable[..., Built], params: Config, *arguments: Any) -> Built:
    """Call `kind` with `arguments`, and with the parameters that it takes as keyword-only arguments.

    A parameter that cannot act in a configuration has no value there, and is passed as None.
    """
    declared = inspect.signature(kind).parameters.values()
    names = [parameter.name for parameter in declared if parameter.kind is parameter.KEYWORD_ONLY]
    return kind(*arguments, **{name: params.get(name) for name in names})
