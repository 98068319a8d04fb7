"""The optimisation: the edge model and the features take turns, against a fresh SGC in every epoch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dglmodels.condensation.small_graph import SmallGraph, synthetic_labels
from dglmodels.kernels.dense import matmul
from dglmodels.kernels.optimizer import Group, Optimizer, PerMember
from dglmodels.methods.gcond.fast import ClassBlocks, synthetic_adjacency
from dglmodels.methods.gcond.model import EdgeModel, gradient_distance
from dglmodels.nn.features import feature_rows, to_dense
from dglmodels.nn.graph import normalize_dense
from dglmodels.nn.members import Members
from dglmodels.nn.runtime import Runtime
from dglmodels.training.log import History
from dglmodels.training.loop import Trainer
from dglmodels.training.phase import Phase
from dglmodels.training.problem import Problem

_STRUCTURE_EPOCHS, _FEATURE_EPOCHS = 10, 40
_SGC_LR = 0.01


@dataclass(frozen=True, kw_only=True)
class GCondConfig:
    epochs: int
    outer_steps: int
    inner_steps: int
    feature_lr: PerMember
    structure_lr: PerMember
    threshold: PerMember


class _Sgc:
    """The classifier whose gradients are matched: h Wᵀ + b on the propagated features h = Â² X."""

    def __init__(self, runtime: Runtime, inputs: int, classes: int) -> None:
        self._members = runtime.members
        self.weight = runtime.initializer.constant((classes, inputs), 0)
        self.bias = runtime.initializer.constant((1, classes), 0)
        self._optimizer = Optimizer(Group([self.weight, self.bias], _SGC_LR))

    @torch.no_grad()
    def redraw(self, epoch: int) -> None:
        _, classes, inputs = self.weight.shape
        members = self._members
        uniform = [members.rng(seed, "sgc", epoch).random((classes, inputs + 1), np.float32) for seed in members.seeds]
        drawn = (2 * torch.from_numpy(np.stack(uniform)) - 1) * inputs**-0.5
        self.weight.copy_(drawn[:, :, 1:])
        self.bias.copy_(drawn[:, None, :, 0])
        self._optimizer.reset()

    @torch.no_grad()
    def train(self, h: Tensor, one_hot: Tensor, steps: int) -> None:
        """By the cross-entropy's gradient, written out."""
        for _ in range(steps):
            errors = torch.baddbmm(self.bias, h, self.weight.mT).softmax(2).sub_(one_hot).div_(h.shape[1])
            self._optimizer.descend([torch.bmm(errors.mT, h), errors.sum(1, keepdim=True)])


def condense(
    trainer: Trainer, config: GCondConfig, problem: Problem, size: int
) -> tuple[list[SmallGraph], list[History]]:
    runtime, labels = trainer.runtime, problem.labels
    y = synthetic_labels(labels, size)
    x = nn.Parameter(_real_rows(runtime.members, problem, y))
    edge_model, sgc = EdgeModel(runtime, problem.inputs), _Sgc(runtime, problem.inputs, labels.classes)
    real, synthetic = ClassBlocks(labels.train.y, labels.classes), ClassBlocks(y, labels.classes)
    real_h = real.arrange(_propagated_training_rows(problem))
    class_weights = synthetic.counts / synthetic.counts.amax(1, keepdim=True)
    one_hot = F.one_hot(y, labels.classes).float()

    def losses() -> Iterator[Tensor]:
        for step in range(config.outer_steps):
            smoothing = normalize_dense(synthetic_adjacency(edge_model, x))
            h = matmul(smoothing @ smoothing, x)
            if step:
                sgc.train(h, one_hot, config.inner_steps)
            weight, bias = sgc.weight.detach(), sgc.bias.detach()
            distances = gradient_distance(
                synthetic.gradients(synthetic.arrange(h), weight, bias), real.gradients(real_h, weight, bias)
            )
            yield (distances.view_as(class_weights) * class_weights).sum(1)

    phases = [
        Phase(Optimizer(Group(edge_model.parameters(), config.structure_lr)), losses, _STRUCTURE_EPOCHS, sgc.redraw),
        Phase(Optimizer(Group([x], config.feature_lr)), losses, _FEATURE_EPOCHS, sgc.redraw),
    ]
    histories = trainer.train(nn.ModuleList([edge_model, nn.ParameterList([x])]), phases, config.epochs)
    with runtime.precision.exact():
        adjacency = synthetic_adjacency(edge_model, x)
        adjacency.masked_fill_(adjacency < runtime.members.tensor(config.threshold)[:, None, None], 0)
    return [SmallGraph(*graph) for graph in zip(normalize_dense(adjacency), x.detach(), y)], histories


def _real_rows(members: Members, problem: Problem, y: Tensor) -> Tensor:
    """Features of random training nodes of the classes y [M, N']."""
    train, rows = problem.labels.train, []
    for seed, nodes, classes, wanted in zip(members.seeds, train.rows.cpu(), train.y.cpu(), y.cpu()):
        rng = members.rng(seed, "rows")
        picks = [
            np.resize(rng.permutation(nodes[classes == c].numpy()), int((wanted == c).sum())) for c in wanted.unique()
        ]
        rows.append(to_dense(feature_rows(problem.x, np.concatenate(picks)))[0])
    return torch.stack(rows)


def _propagated_training_rows(problem: Problem) -> Tensor:
    """The training nodes' rows of Â²X, [M, n, d]."""
    view = problem.training(2)
    h = to_dense(view.x)
    for block in view.graph.blocks(2):
        h = block.smooth(h)
    return h[0][view.labelled.rows]
