"""What a stage returns."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Curve:
    x: Sequence[float]
    y: Sequence[float]
    x_label: str = "epoch"


@dataclass(frozen=True)
class Output:
    """One task's result. A metric or curve that comes from test labels must have the word `test` in its name."""

    metrics: Mapping[str, float] = field(default_factory=dict)
    tensors: Mapping[str, Any] = field(default_factory=dict)
    """What later stages get as their inputs."""
    curves: Mapping[str, Curve] = field(default_factory=dict)
    failure: str | None = None


@dataclass(frozen=True)
class ExportRequest:
    """The second argument of a method's export function."""

    path: Path | None
    class_names: Sequence[str]
    recipe: dict[str, Any]
    """How the data set's raw features were made."""
    settings: dict[str, Any]


def uses_test_labels(name: str) -> bool:
    """Words end at any sign or digit, and at a change of case: `test-auc` and `testAUC` count, `latest` does not."""
    return "test" in map(str.lower, re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))
