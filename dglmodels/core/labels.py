"""Labels by split. Training and selection see `train` and `val`; only `score` and `margins` read test labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from dglmodels.core.members import take_rows
from dglmodels.data.splits import Split


@dataclass(frozen=True)
class Targets:
    """Rows [M, n] of a model's output, and their classes [M, n]. A class of -1 is ignored by the loss."""

    rows: Tensor
    classes: Tensor

    def loss(self, logits: Tensor) -> Tensor:
        """Mean cross-entropy, [M]."""
        chosen = take_rows(logits, self.rows).float().transpose(1, 2)
        each = torch.nn.functional.cross_entropy(chosen, self.classes, reduction="none", ignore_index=-1)
        return each.sum(1) / (self.classes >= 0).sum(1)

    def accuracy(self, logits: Tensor) -> Tensor:
        return (take_rows(logits, self.rows).argmax(2) == self.classes).float().mean(1)

    def in_order(self) -> Targets:
        """The targets of an output that holds just these rows."""
        return Targets.of_all_rows(self.classes)

    @staticmethod
    def of_all_rows(classes: Tensor) -> Targets:
        return Targets(torch.arange(classes.shape[1], device=classes.device).expand_as(classes), classes)


class Labels:
    """Each member's split of one labelling. `fixed` says that the split does not depend on the seed."""

    def __init__(
        self, y: np.ndarray, classes: int, splits: Sequence[Split], fixed: bool, device: torch.device | str = "cpu"
    ) -> None:
        def targets(nodes: list[np.ndarray]) -> Targets:
            rows = np.stack(nodes)
            return Targets(torch.from_numpy(rows).to(device), torch.from_numpy(y[rows]).to(device))

        self.classes = classes
        self.fixed = fixed
        self.train = targets([split.train for split in splits])
        self.val = targets([split.val for split in splits])
        self._test = targets([split.test for split in splits])

    def score(self, logits: Tensor) -> list[dict[str, float]]:
        """Each member's validation and test scores, from logits [M, N, C] for all nodes."""
        scores: list[dict[str, float]] = [{} for _ in self.val.rows]
        finite = logits.isfinite().flatten(1).all(1).tolist()
        for name, targets in (("val", self.val), ("test", self._test)):
            predicted = take_rows(logits, targets.rows).argmax(2).cpu().numpy()
            for score, truth, guess, sound in zip(scores, targets.classes.cpu().numpy(), predicted, finite):
                score[f"{name}_accuracy"] = float((truth == guess).mean()) if sound else np.nan
                score[f"{name}_macro_f1"] = macro_f1(truth, guess) if sound else np.nan
        return scores

    def margins(self, logits: Tensor) -> Tensor:
        """On test nodes, the true class's logit less the largest other: [M, n]."""
        chosen, truth = take_rows(logits, self._test.rows), self._test.classes[:, :, None]
        return chosen.gather(2, truth)[:, :, 0] - chosen.scatter(2, truth, -torch.inf).amax(2)


def macro_f1(truth: np.ndarray, predicted: np.ndarray) -> float:
    """The mean F1 over the classes that occur in either array, as scikit-learn defines it."""
    size = int(max(truth.max(), predicted.max())) + 1
    hits = np.bincount(truth[truth == predicted], minlength=size)
    occurrences = np.bincount(truth, minlength=size) + np.bincount(predicted, minlength=size)
    return float((2 * hits[occurrences > 0] / occurrences[occurrences > 0]).mean())
