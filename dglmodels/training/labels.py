"""Labels by split. Training and selection see `train` and `val`, and only the methods that score read test labels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import isnan, nan

import numpy as np
import torch
from torch import Tensor

from dglmodels.data.splits import Split
from dglmodels.metrics import CLASSIFICATION, DEFAULT_METRICS, METRICS, MULTILABEL, Metric, class_counts, metrics_of
from dglmodels.nn.features import take_rows
from dglmodels.training.learning_task import Calibration, LearningTask, learning_task_for
from dglmodels.training.phase import Selection
from dglmodels.training.scorings import Scorings


@dataclass(frozen=True)
class LabelledRows:
    """The rows [M, n] of a model's output that count, and their labels y."""

    rows: Tensor
    y: Tensor
    learning_task: LearningTask
    smoothing: Tensor | None = None
    """For each member, the share of a label that the loss spreads evenly."""

    @staticmethod
    def all_of(y: Tensor, learning_task: LearningTask) -> LabelledRows:
        """For an output that has just one row for each label, in order."""
        return LabelledRows(torch.arange(y.shape[1], device=y.device).expand(len(y), -1), y, learning_task)

    def loss(self, outputs: Tensor) -> Tensor:
        chosen = take_rows(outputs, self.rows)
        loss = self.learning_task.loss(chosen, self.y)
        if self.smoothing is None:
            return loss
        return torch.lerp(loss, self.learning_task.loss_of_even_labels(chosen), self.smoothing)

    def score(self, metric: Metric, predictions: Tensor) -> Tensor:
        return self.learning_task.score(metric, take_rows(predictions, self.rows), self.y)

    def scores_under(self, calibrations: Sequence[Calibration], metric: Metric, outputs: Tensor) -> Tensor:
        """[calibrations, M], in one pass."""
        chosen = take_rows(outputs, self.rows)
        predictions = torch.cat([calibration(chosen) for calibration in calibrations])
        scores = self.learning_task.score(metric, predictions, torch.cat([self.y] * len(calibrations)))
        return scores.view(len(calibrations), -1)


class Labels:
    """Each member's split of one labelling, and the study's metric. `fixed` says that all seeds have one split."""

    def __init__(
        self,
        y: np.ndarray,
        splits: Sequence[Split],
        fixed: bool,
        device: torch.device | str = "cpu",
        learning_task: str = CLASSIFICATION,
        metric: str | None = None,
        positive: int = 1,
    ) -> None:
        def rows_and_labels(nodes: list[np.ndarray]) -> tuple[Tensor, Tensor]:
            rows = np.stack(nodes)
            labels = y[rows] if y.ndim == 1 else y[rows].astype(np.float32)
            return torch.from_numpy(rows).to(device), torch.from_numpy(labels).to(device)

        train_rows, train_y = rows_and_labels([split.train for split in splits])
        self.learning_task = learning_task_for(learning_task, y, train_y, positive)
        self.metric = metric or DEFAULT_METRICS[learning_task]
        self.fixed = fixed
        self.scorings = Scorings(f"val_{self.metric}", METRICS[self.metric].sign)
        self.train = LabelledRows(train_rows, train_y, self.learning_task)
        self.val = LabelledRows(*rows_and_labels([split.val for split in splits]), self.learning_task)
        self._test = LabelledRows(*rows_and_labels([split.test for split in splits]), self.learning_task)

    @property
    def classes(self) -> int:
        return self.learning_task.outputs

    @property
    def scored_nodes(self) -> Tensor:
        """The validation and test nodes [M, n], without their labels."""
        return torch.cat([self.val.rows, self._test.rows], 1)

    def selection(self, val: LabelledRows, outputs: Callable[[], Tensor]) -> Selection:
        """Chooses the epoch after which the model's `outputs` score best on `val`, with their best thresholds."""
        metric = METRICS[self.metric]
        if self._constant_score(self.val).isnan().any():
            raise ValueError(f"{self.metric} is undefined on the validation nodes, whose labels are all alike")
        # Thresholds do not change how the nodes rank, so a metric that ranks them needs none until the end.
        calibrations = self.learning_task.calibrations(metric) if metric.thresholds_by in (None, self.metric) else []

        def score() -> Tensor:
            if not calibrations:
                return val.score(metric, outputs())
            return val.scores_under(calibrations, metric, outputs()).amax(0)

        return Selection(f"val_{self.metric}", score, metric.sign)

    def calibration(self, outputs: Tensor) -> Calibration | None:
        """For a trained model's outputs [M, N, C]: each member's first best on its validation nodes."""
        metric = METRICS[self.metric]
        candidates = self.learning_task.calibrations(metric)
        if len(candidates) < 2:
            return next(iter(candidates), None)
        best = self.val.scores_under(candidates, METRICS[metric.thresholds_by or self.metric], outputs).argmax(0)
        shifts = [candidates[index].shift[member] for member, index in enumerate(best.tolist())]
        return replace(candidates[0], shift=torch.stack(shifts))

    def score(self, predictions: Tensor, metrics: Sequence[str] | None = None) -> list[dict[str, float]]:
        """Each member's validation and test scores, from predictions [M, N, C] for all nodes.

        By default in all the metrics of the learning task, and with the score of a constant answer beside them. One
        that the labels leave undefined is left out, and all are NaN where a prediction is not finite.
        """
        by_name: dict[str, Tensor] = {}
        for split, labelled in (("val", self.val), ("test", self._test)):
            for name in metrics or metrics_of(self.learning_task.name):
                by_name[f"{split}_{name}"] = labelled.score(METRICS[name], predictions)
            if metrics is None:
                by_name[f"{self.learning_task.constant_name}_{split}_{self.metric}"] = self._constant_score(labelled)
        by_member = torch.stack(list(by_name.values()), 1).tolist()
        are_finite = predictions.isfinite().flatten(1).all(1).tolist()
        found = [
            {name: score for name, score in zip(by_name, scores) if not isnan(score)}
            if is_finite
            else dict.fromkeys(by_name, nan)
            for scores, is_finite in zip(by_member, are_finite)
        ]
        if metrics is None:
            self.scorings.add(found, predictions)
        return found

    def test_counts(self, predictions: Tensor, member: int) -> dict[str, list[list[int]]]:
        """Of one member's predictions [N, C], on its test nodes.

        `confusion` has a true class, a predicted one and their count in each row. With several classes a node,
        `by_class` has for each class the nodes that were found, all its nodes, and all that were predicted to have it.
        """
        chosen, y = predictions[self._test.rows[member]], self._test.y[member]
        if self.learning_task.name == MULTILABEL:
            return {"by_class": torch.cat(class_counts(chosen[None], y[None])).T.long().tolist()}
        if self.learning_task.name != CLASSIFICATION:
            return {}
        width = max(self.classes, chosen.shape[1])
        pairs, counts = np.unique((y * width + chosen.argmax(1)).cpu().numpy(), return_counts=True)
        return {"confusion": np.stack([*np.divmod(pairs, width), counts], 1).tolist()}

    def margins(self, logits: Tensor) -> Tensor:
        """On test nodes, the true class's logit less the largest other: [M, n]."""
        chosen, truth = take_rows(logits, self._test.rows), self._test.y[:, :, None]
        return chosen.gather(2, truth)[:, :, 0] - chosen.scatter(2, truth, -torch.inf).amax(2)

    def _constant_score(self, labelled: LabelledRows) -> Tensor:
        predictions = self.learning_task.constant().expand(-1, labelled.rows.shape[1], -1)
        return self.learning_task.score(METRICS[self.metric], predictions, labelled.y)
