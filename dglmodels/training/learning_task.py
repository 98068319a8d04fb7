"""What is predicted for each node. A learning task sets the loss, the metrics, and the score that chooses the epoch."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from dglmodels.metrics import METRICS


class LearningTask(Protocol):
    """Its methods take a model's outputs [M, n, outputs] for some nodes and their labels y, and return values [M]."""

    @property
    def outputs(self) -> int:
        """The width of a model's output."""

    @property
    def selection_metric(self) -> str:
        """The metric that chooses the epoch."""

    def loss(self, outputs: Tensor, y: Tensor) -> Tensor: ...

    def scores(self, outputs: Tensor, y: Tensor) -> dict[str, Tensor]:
        """By the names of the metrics."""


@dataclass(frozen=True)
class Classification:
    """One class for each node. The outputs are logits, and y is [M, n]."""

    outputs: int
    selection_metric: str = "accuracy"

    def loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        """The mean cross-entropy. Nodes whose label is -1 are left out."""
        by_node = F.cross_entropy(outputs.float().transpose(1, 2), y, reduction="none", ignore_index=-1)
        return by_node.sum(1) / (y >= 0).sum(1)

    def scores(self, outputs: Tensor, y: Tensor) -> dict[str, Tensor]:
        # A user's model may have no output for the last classes, if none of their nodes trains.
        missing = max(self.outputs - outputs.shape[2], 0)
        logits = F.pad(outputs.double(), (0, missing), value=-torch.inf)
        return {name: metric.compute(logits, y) for name, metric in METRICS.items()}
