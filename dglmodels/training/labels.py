"""Labels by split. Training and selection see `train` and `val`; only `score` and `margins` read test labels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from dglmodels.data.splits import Split
from dglmodels.metrics import METRICS
from dglmodels.nn.features import take_rows
from dglmodels.training.learning_task import LearningTask
from dglmodels.training.phase import Selection


@dataclass(frozen=True)
class LabelledRows:
    """The rows [M, n] of a model's output that count, and their labels y [M, n]."""

    rows: Tensor
    y: Tensor
    learning_task: LearningTask

    @staticmethod
    def all_of(y: Tensor, learning_task: LearningTask) -> LabelledRows:
        """For an output that has just one row for each label, in order."""
        return LabelledRows(torch.arange(y.shape[1], device=y.device).expand_as(y), y, learning_task)

    def loss(self, outputs: Tensor) -> Tensor:
        return self.learning_task.loss(take_rows(outputs, self.rows), self.y)

    def selection(self, predict: Callable[[], Tensor]) -> Selection:
        """Chooses the epoch after which `predict` scores best on these rows."""
        name = self.learning_task.selection_metric
        compute = METRICS[name].compute
        return Selection(f"val_{name}", lambda: compute(take_rows(predict(), self.rows), self.y))


class Labels:
    """Each member's split of one labelling. `fixed` says that the split does not depend on the seed."""

    def __init__(
        self,
        y: np.ndarray,
        learning_task: LearningTask,
        splits: Sequence[Split],
        fixed: bool,
        device: torch.device | str = "cpu",
    ) -> None:
        def labelled(nodes: list[np.ndarray]) -> LabelledRows:
            rows = np.stack(nodes)
            return LabelledRows(torch.from_numpy(rows).to(device), torch.from_numpy(y[rows]).to(device), learning_task)

        self.learning_task = learning_task
        self.fixed = fixed
        self.train = labelled([split.train for split in splits])
        self.val = labelled([split.val for split in splits])
        self._test = labelled([split.test for split in splits])

    @property
    def classes(self) -> int:
        return self.learning_task.outputs

    def score(self, outputs: Tensor) -> list[dict[str, float]]:
        """Each member's validation and test scores, from outputs [M, N, C] for all nodes."""
        by_name: dict[str, list[float]] = {}
        for split, labelled in (("val", self.val), ("test", self._test)):
            scores = self.learning_task.scores(take_rows(outputs, labelled.rows), labelled.y)
            by_name |= {f"{split}_{name}": values.tolist() for name, values in scores.items()}
        are_finite = outputs.isfinite().flatten(1).all(1).tolist()
        return [
            {name: values[member] if is_finite else np.nan for name, values in by_name.items()}
            for member, is_finite in enumerate(are_finite)
        ]

    def margins(self, logits: Tensor) -> Tensor:
        """On test nodes, the true class's logit less the largest other: [M, n]."""
        chosen, truth = take_rows(logits, self._test.rows), self._test.y[:, :, None]
        return chosen.gather(2, truth)[:, :, 0] - chosen.scatter(2, truth, -torch.inf).amax(2)
