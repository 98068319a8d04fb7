"""The metrics. A new one is a function and an entry of `METRICS`; study files, stages and reports all read them here.

Each maps a model's outputs [M, n, C] and the labels y to scores [M], as scikit-learn defines them, or to NaN where the
labels leave them undefined. y holds classes [M, n], or for the other learning tasks has the shape of the outputs.

They call only the tensors' own methods, so that planning can list them without torch, and a GPU can score an epoch
without waiting for the host.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

CLASSIFICATION, MULTILABEL, REGRESSION = LEARNING_TASKS = ("classification", "multilabel", "regression")

DEFAULT_METRICS = {CLASSIFICATION: "accuracy", MULTILABEL: "micro_f1", REGRESSION: "r2"}


@dataclass(frozen=True)
class Metric:
    title: str
    """As a sentence would name it."""
    compute: Callable[[Tensor, Tensor], Tensor]
    learning_tasks: tuple[str, ...] = (CLASSIFICATION,)
    _: KW_ONLY
    sign: int = 1
    """1 if more is better, and -1 if less is."""
    in_percent: bool = True
    thresholds_by: str | None = None
    """For a metric that cares for rare classes: the metric by which their thresholds are chosen."""


def accuracy(logits: Tensor, y: Tensor) -> Tensor:
    """With several labels a node, all of them must be right."""
    is_right = logits.argmax(2) == y if y.ndim == 2 else ((logits > 0) == y).all(2)
    return is_right.double().mean(1)


def balanced_accuracy(logits: Tensor, y: Tensor) -> Tensor:
    hits, true, _ = class_counts(logits, y)
    return _mean_where(true > 0, hits / true)


def macro_f1(logits: Tensor, y: Tensor) -> Tensor:
    """Over the classes that are true or predicted somewhere."""
    hits, true, predicted = class_counts(logits, y)
    return _mean_where(true + predicted > 0, 2 * hits / (true + predicted))


def micro_f1(logits: Tensor, y: Tensor) -> Tensor:
    hits, true, predicted = class_counts(logits, y)
    return 2 * hits.sum(1) / (true + predicted).sum(1)


def roc_auc(logits: Tensor, y: Tensor) -> Tensor:
    """The chance that a node of a class ranks above one outside it, averaged over the classes."""
    is_positive, lowest_rank, highest_rank = _ranked(logits, y)
    positives = is_positive.sum(1)
    negatives = y.shape[1] - positives
    rank_sum = (is_positive * (lowest_rank + highest_rank) / 2).sum(1)
    pairs_in_order = rank_sum - positives * (positives + 1) / 2
    return _mean_where(positives * negatives > 0, pairs_in_order / (positives * negatives))


def average_precision(logits: Tensor, y: Tensor) -> Tensor:
    """The mean precision at the score of each node of a class, averaged over the classes."""
    is_positive, lowest_rank, _ = _ranked(logits, y)
    positives = is_positive.sum(1)
    positives_from_here = positives[:, None] - is_positive.cumsum(1) + is_positive
    precision = positives_from_here.gather(1, lowest_rank - 1) / (y.shape[1] - lowest_rank + 1)
    return _mean_where(positives > 0, (is_positive * precision).sum(1) / positives)


def r2(predicted: Tensor, y: Tensor) -> Tensor:
    variance = y.double().var(1, correction=0)
    return _mean_where(variance > 0, 1 - (predicted - y).double().square().mean(1) / variance)


def mae(predicted: Tensor, y: Tensor) -> Tensor:
    return (predicted - y).double().abs().mean((1, 2))


def rmse(predicted: Tensor, y: Tensor) -> Tensor:
    return (predicted - y).double().square().mean((1, 2)).sqrt()


_WITH_CLASSES = (CLASSIFICATION, MULTILABEL)

METRICS = {
    "accuracy": Metric("accuracy", accuracy, _WITH_CLASSES),
    "macro_f1": Metric("macro-F1", macro_f1, _WITH_CLASSES, thresholds_by="macro_f1"),
    "micro_f1": Metric("micro-F1", micro_f1, _WITH_CLASSES),
    "balanced_accuracy": Metric("balanced accuracy", balanced_accuracy, thresholds_by="balanced_accuracy"),
    "roc_auc": Metric("ROC-AUC", roc_auc, _WITH_CLASSES, thresholds_by="macro_f1"),
    "average_precision": Metric("average precision", average_precision, _WITH_CLASSES, thresholds_by="macro_f1"),
    "r2": Metric("R²", r2, (REGRESSION,), in_percent=False),
    "mae": Metric("MAE", mae, (REGRESSION,), sign=-1, in_percent=False),
    "rmse": Metric("RMSE", rmse, (REGRESSION,), sign=-1, in_percent=False),
}

CONSTANT_ANSWERS = {"majority": "the majority class", "mean_label": "the mean label"}
"""Prefixes of the scores of answering alike for every node, as in `majority_test_accuracy`, and what that answer is."""


def metrics_of(learning_task: str) -> list[str]:
    return [name for name, metric in METRICS.items() if learning_task in metric.learning_tasks]


def usual_metrics(metric: str) -> list[str]:
    """Those that stand first in a study's results, and that are also measured under noise."""
    leading = ["accuracy", "macro_f1"] if METRICS[metric].in_percent else metrics_of(REGRESSION)
    return list(dict.fromkeys([*leading, metric]))


def class_counts(logits: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each class [M, C]: its nodes that were found, all its nodes, and all that were predicted to have it."""
    if y.ndim == 3:
        is_predicted = (logits > 0).double()
        return (is_predicted * y).sum(1), y.double().sum(1), is_predicted.sum(1)
    predicted = logits.argmax(2)
    is_right = (predicted == y).double()
    ones, zeros = is_right.new_ones(is_right.shape), is_right.new_zeros(len(y), logits.shape[2])
    return zeros.scatter_add(1, y, is_right), zeros.scatter_add(1, y, ones), zeros.scatter_add(1, predicted, ones)


def _ranked(logits: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each class, the nodes by rising score [M, n, C]: 1 for its own, and the first and last rank of each tie.

    Of two classes only the second is ranked. Ranks count from 1.
    """
    scores = logits.double()
    if y.ndim == 3:
        is_positive = y.double()
    elif logits.shape[2] == 2:
        scores, is_positive = scores[:, :, 1:] - scores[:, :, :1], y[:, :, None].double()
    else:
        scores, is_positive = scores.log_softmax(2), scores.new_zeros(scores.shape).scatter(2, y[:, :, None], 1.0)
    scores, order = scores.sort(dim=1)
    ranks = order.new_ones(order.shape).cumsum(1)
    lowest_rank = ranks.masked_fill(scores == scores.roll(1, 1), 1).cummax(1).values
    highest_rank = ranks.masked_fill(scores == scores.roll(-1, 1), y.shape[1]).flip(1).cummin(1).values.flip(1)
    return is_positive.gather(1, order), lowest_rank, highest_rank


def _mean_where(is_defined: Tensor, by_class: Tensor) -> Tensor:
    return by_class.masked_fill(~is_defined, 0).sum(1) / is_defined.sum(1)
