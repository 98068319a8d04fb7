"""What is predicted for each node. A learning task sets the loss, and what the outputs mean to the metrics."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import log
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dglmodels.metrics import CLASSIFICATION, MULTILABEL, REGRESSION, Metric, average_precision

_STRENGTHS = [step / 8 for step in range(13)]
"""The multiples of the classes' log-frequencies that thresholds may take off the logits. At 1, all classes are even."""
_EVEN_BELOW = 1.5
"""Classes count as equally frequent while the largest has under this many times the nodes of the smallest."""


@dataclass(frozen=True)
class Calibration:
    """From a trained model's outputs to its predictions: thresholds for rare classes, or the labels' unit."""

    scale: Tensor  # [M, 1, 1]
    shift: Tensor  # [M, 1, C]

    def __call__(self, outputs: Tensor) -> Tensor:
        return torch.addcmul(self.shift, outputs.float(), self.scale)


class LearningTask(ABC):
    """Outputs are [M, n, outputs] for some nodes. `train_y` holds each member's training labels."""

    name: ClassVar[str]
    constant_name: ClassVar[str] = "majority"

    def __init__(self, outputs: int, train_y: Tensor) -> None:
        self.outputs, self._train_y = outputs, train_y

    @abstractmethod
    def loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        """[M]"""

    @abstractmethod
    def constant(self) -> Tensor:
        """The best predictions [M, 1, outputs] of a model that knows nothing of a node."""

    @abstractmethod
    def calibrations(self, metric: Metric) -> list[Calibration]:
        """Those among which validation nodes choose. With none, the outputs are the predictions."""

    def loss_of_even_labels(self, outputs: Tensor) -> Tensor:
        """The loss if every answer were equally true, for label smoothing."""
        raise NotImplementedError

    def score(self, metric: Metric, predictions: Tensor, y: Tensor) -> Tensor:
        return metric.compute(predictions, y)


class _WithClasses(LearningTask):
    def calibrations(self, metric: Metric) -> list[Calibration]:
        if metric.thresholds_by is None:
            return []
        prior = self._prior_logits()
        ones = prior.new_ones(len(prior), 1, 1)
        return [Calibration(ones, -strength * prior) for strength in _STRENGTHS] if prior.any() else []

    @abstractmethod
    def _prior_logits(self) -> Tensor:
        """What the frequencies of the classes add to a trained model's logits, [M, 1, outputs]."""


class Classification(_WithClasses):
    """One class for each node, y [M, n]. Of two classes, `positive` is the one whose average precision counts."""

    name = CLASSIFICATION

    def __init__(self, outputs: int, train_y: Tensor, positive: int = 1) -> None:
        super().__init__(outputs, train_y)
        self._is_reversed = outputs == 2 and positive == 0

    def loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        """The mean cross-entropy. Nodes whose label is -1 are left out."""
        by_node = F.cross_entropy(outputs.float().transpose(1, 2), y, reduction="none", ignore_index=-1)
        return by_node.sum(1) / (y >= 0).sum(1)

    def loss_of_even_labels(self, outputs: Tensor) -> Tensor:
        return -outputs.float().log_softmax(2).mean((1, 2))

    def constant(self) -> Tensor:
        return F.one_hot(self._train_y, self.outputs).sum(1, keepdim=True).float()

    def score(self, metric: Metric, predictions: Tensor, y: Tensor) -> Tensor:
        if (missing := self.outputs - predictions.shape[2]) > 0:  # a user's model may lack classes that it never saw
            predictions = F.pad(predictions.float(), (0, missing), value=torch.finfo(torch.float32).min)
        if self._is_reversed and metric.compute is average_precision:
            return metric.compute(predictions.flip(2), 1 - y)
        return metric.compute(predictions, y)

    def _prior_logits(self) -> Tensor:
        counts = self.constant()
        largest = counts.amax(2, keepdim=True)
        prior = torch.where(counts > 0, counts / largest, 1).log()  # a class that was never seen gets no help
        is_uneven = prior.amin(2, keepdim=True) <= -log(_EVEN_BELOW)
        return torch.where(is_uneven, prior, 0)


class Multilabel(_WithClasses):
    """Any number of classes for each node, y [M, n, C] of 0 and 1. A class is predicted where its logit is positive."""

    name = MULTILABEL

    def loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        """The binary cross-entropies, summed over the classes and averaged over the nodes."""
        return F.binary_cross_entropy_with_logits(outputs.float(), y, reduction="none").sum(2).mean(1)

    def loss_of_even_labels(self, outputs: Tensor) -> Tensor:
        return self.loss(outputs, torch.full_like(outputs, 0.5, dtype=torch.float32))

    def constant(self) -> Tensor:
        return self._train_y.mean(1, keepdim=True) - 0.5

    def _prior_logits(self) -> Tensor:
        shares = self._train_y.mean(1, keepdim=True)
        return torch.where((shares > 0) & (shares < 1), shares, 0.5).logit()


class Regression(LearningTask):
    """A number for each node, y [M, n, 1]. It is learnt in standard deviations, so that its unit is no matter."""

    name = REGRESSION
    constant_name = "mean_label"

    def __init__(self, outputs: int, train_y: Tensor) -> None:
        super().__init__(outputs, train_y)
        deviation = train_y.double().std(1, correction=0, keepdim=True).float()
        self._unit = Calibration(torch.where(deviation > 0, deviation, 1), train_y.mean(1, keepdim=True))

    def loss(self, outputs: Tensor, y: Tensor) -> Tensor:
        """The mean squared error."""
        return (outputs.float() - (y - self._unit.shift) / self._unit.scale).square().mean((1, 2))

    def constant(self) -> Tensor:
        return self._unit.shift

    def calibrations(self, metric: Metric) -> list[Calibration]:
        return [self._unit]


def learning_task_for(name: str, y: np.ndarray, train_y: Tensor, positive: int) -> LearningTask:
    """y holds the labels of all nodes."""
    if name == CLASSIFICATION:
        return Classification(int(y.max()) + 1, train_y, positive)
    return {MULTILABEL: Multilabel, REGRESSION: Regression}[name](y.shape[1], train_y)
