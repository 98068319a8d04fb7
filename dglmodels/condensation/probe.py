"""Choosing among small graphs on validation nodes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from dglmodels.backbones.gcn.model import GCN
from dglmodels.backbones.layered import StackConfig
from dglmodels.condensation import PROBED_NODES
from dglmodels.condensation.small_graph import SmallGraph, as_training_data
from dglmodels.kernels.optimizer import Group, Optimizer
from dglmodels.training.labels import LabelledRows
from dglmodels.training.loop import Trainer
from dglmodels.training.phase import Phase
from dglmodels.training.problem import Problem

_GCN = StackConfig(width=64, layers=2, dropout=0.5)
_LR, _WEIGHT_DECAY = 1e-2, 5e-4
_VALIDATIONS, _STEPS_BETWEEN = 20, 10
_BEST_VALIDATIONS = 3
"""So many are averaged, since the very best one is partly luck."""


class Probe:
    """A narrow GCN, trained briefly on a small graph and scored on the real one's validation nodes.

    Every graph gets the same initial weights and dropout masks.
    """

    def __init__(self, trainer: Trainer, problem: Problem) -> None:
        self._trainer, self._problem = trainer, problem
        view = problem.view(_stratified_sample(problem.labels.val, PROBED_NODES), _GCN.layers)
        self._validation = view.precomputed(_GCN.layers, linear_hops=1, dtype=trainer.runtime.precision.dtype)

    def merits(self, graphs: Sequence[SmallGraph]) -> np.ndarray:
        """Of one graph for each member, [M]. Higher is better, whatever the metric."""
        trainer, problem, validation = self._trainer.scratch(), self._problem, self._validation
        training = as_training_data(graphs, problem.labels.learning_task)
        gcn = GCN(trainer.runtime, problem.inputs, problem.outputs, stack=_GCN)

        def losses() -> Iterator[Tensor]:
            for _ in range(_STEPS_BETWEEN):
                yield training.labelled.loss(gcn(training.graph, training.x))

        phase = Phase(Optimizer(Group(gcn.parameters(), _LR, _WEIGHT_DECAY)), losses)
        selection = problem.labels.selection(validation.labelled, lambda: gcn(validation.graph, validation.x))
        histories = trainer.train(gcn, [phase], _VALIDATIONS, selection)
        scores = selection.sign * np.array([history.curves[selection.name].y for history in histories])
        merits: np.ndarray = np.sort(scores, axis=1)[:, -_BEST_VALIDATIONS:].mean(1)
        has_diverged = np.array([history.diverged_at is not None for history in histories])
        merits[has_diverged | np.isnan(merits)] = -np.inf
        return merits


def _stratified_sample(labelled: LabelledRows, most: int) -> LabelledRows:
    count = labelled.rows.shape[1]
    if count <= most:
        return labelled
    by_class = labelled.y.argsort(dim=1, stable=True)
    chosen = by_class[:, torch.arange(most, device=by_class.device) * (count - 1) // (most - 1)]
    return replace(labelled, rows=labelled.rows.gather(1, chosen), y=labelled.y.gather(1, chosen))
