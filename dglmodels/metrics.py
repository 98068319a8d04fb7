"""The metrics. A new one is a function and a line of `METRICS`; study files, stages and reports all read them here.

Each maps outputs [M, n, C] and labels [M, n] to scores [M], where more is better. They call only the tensors' own
methods, so that planning can list them without torch, and a GPU can score an epoch without waiting for the host.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Metric:
    title: str
    """As a sentence would name it."""
    compute: Callable[[Tensor, Tensor], Tensor]


def accuracy(logits: Tensor, y: Tensor) -> Tensor:
    return (logits.argmax(2) == y).double().mean(1)


def macro_f1(logits: Tensor, y: Tensor) -> Tensor:
    """The mean F1 over the classes that are true or predicted somewhere, as scikit-learn defines it."""
    predicted = logits.argmax(2)
    is_right = (predicted == y).double()
    ones = is_right.new_ones(is_right.shape)
    by_class = is_right.new_zeros(len(y), logits.shape[2])
    hits = by_class.scatter_add(1, y, is_right)
    occurrences = by_class.scatter_add(1, y, ones).scatter_add(1, predicted, ones)
    f1 = 2 * hits / occurrences.clamp(min=1)
    return f1.sum(1) / (occurrences > 0).sum(1)


METRICS = {
    "accuracy": Metric("accuracy", accuracy),
    "macro_f1": Metric("macro-F1", macro_f1),
}
