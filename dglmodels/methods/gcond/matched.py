"""The classifier whose gradients are matched. It is drawn anew in every epoch, and trains on the small graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dglmodels.backbones.base import Backbone
from dglmodels.backbones.build import build_backbone
from dglmodels.condensation.propagation import propagated_rows
from dglmodels.kernels.dense import matmul
from dglmodels.kernels.optimizer import Group, Optimizer
from dglmodels.methods.gcond.fast import ClassBlocks
from dglmodels.methods.gcond.model import gradient_distance
from dglmodels.nn.features import take_rows
from dglmodels.nn.graph import DenseGraph
from dglmodels.nn.members import Members
from dglmodels.nn.runtime import Runtime
from dglmodels.training.labels import LabelledRows
from dglmodels.training.problem import Problem

_LR = 0.01
_GNN = {"width": 256, "layers": 2, "dropout": 0}
_ORDERS = {"bernnet": 10, "gprgnn": 10}


class Matched(Protocol):
    def redraw(self, epoch: int) -> None: ...

    def distances(self, smoothing: Tensor, x: Tensor, steps: int) -> Tensor:
        """[M, C], between each class's gradients on the two graphs, after so many `steps` on the small one."""


class MatchedSgc:
    """h Wᵀ + b on the propagated features h = Â²X, whose gradients have a closed form. y [M, N'] are synthetic."""

    def __init__(self, runtime: Runtime, problem: Problem, y: Tensor) -> None:
        self._members, train, classes = runtime.members, problem.labels.train, problem.labels.classes
        self._weight = runtime.initializer.constant((classes, problem.inputs), 0)
        self._bias = runtime.initializer.constant((1, classes), 0)
        self._optimizer = Optimizer(Group([self._weight, self._bias], _LR))
        self._one_hot = F.one_hot(y, classes).float()
        self._real, self._synthetic = ClassBlocks(train.y, classes), ClassBlocks(y, classes)
        nodes, rows = torch.unique(train.rows, return_inverse=True)
        real_h = torch.from_numpy(propagated_rows(problem, nodes.cpu().numpy(), (0, 0, 1))).to(y.device)
        self._real_h = self._real.arrange(real_h[rows])

    @torch.no_grad()
    def redraw(self, epoch: int) -> None:
        _, classes, inputs = self._weight.shape
        members = self._members
        uniform = [members.rng(seed, "sgc", epoch).random((classes, inputs + 1), np.float32) for seed in members.seeds]
        drawn = (2 * torch.from_numpy(np.stack(uniform)) - 1) * inputs**-0.5
        self._weight.copy_(drawn[:, :, 1:])
        self._bias.copy_(drawn[:, None, :, 0])
        self._optimizer.reset()

    def distances(self, smoothing: Tensor, x: Tensor, steps: int) -> Tensor:
        h = matmul(smoothing @ smoothing, x)
        self._train(h, steps)
        weight, bias = self._weight.detach(), self._bias.detach()
        synthetic = self._synthetic.gradients(self._synthetic.arrange(h), weight, bias)
        return gradient_distance(synthetic, self._real.gradients(self._real_h, weight, bias)).view(len(x), -1)

    @torch.no_grad()
    def _train(self, h: Tensor, steps: int) -> None:
        """By the cross-entropy's gradient, written out."""
        for _ in range(steps):
            errors = torch.baddbmm(self._bias, h, self._weight.mT).softmax(2).sub_(self._one_hot).div_(h.shape[1])
            self._optimizer.descend([torch.bmm(errors.mT, h), errors.sum(1, keepdim=True)])


class MatchedGnn:
    """Any other evaluator, through autograd. Its weight matrices are matched, and not its biases or filter."""

    def __init__(self, runtime: Runtime, problem: Problem, y: Tensor, model: str) -> None:
        self._members, self._problem, self._model = runtime.members, problem, model
        self._gnn = self._new_gnn(0)
        self._optimizer = Optimizer(Group(self._gnn.parameters(), _LR))
        self._matrices = [
            weight for name, weight in self._gnn.named_parameters() if weight.ndim == 3 and "bias" not in name
        ]
        self._real = self._gnn.precomputed(problem.training(self._gnn.hops))
        self._synthetic = LabelledRows.all_of(y, problem.labels.learning_task)

    def redraw(self, epoch: int) -> None:
        self._gnn.load_state_dict(self._new_gnn(epoch).state_dict())
        self._optimizer.reset()

    def distances(self, smoothing: Tensor, x: Tensor, steps: int) -> Tensor:
        for _ in range(steps):
            self._optimizer.step(self._synthetic.loss(self._gnn(DenseGraph(smoothing.detach()), x.detach())))
        real = self._class_losses(self._gnn(self._real.graph, self._real.x), self._real.labelled)
        synthetic = self._class_losses(self._gnn(DenseGraph(smoothing), x), self._synthetic)
        by_class = []
        for real_loss, synthetic_loss in zip(real, synthetic):
            wanted = torch.autograd.grad(real_loss, self._matrices, retain_graph=True)
            found = torch.autograd.grad(synthetic_loss, self._matrices, create_graph=True)
            by_class.append(torch.stack([gradient_distance(a.mT, b.mT) for a, b in zip(found, wanted)]).sum(0))
        return torch.stack(by_class, 1)

    def _class_losses(self, outputs: Tensor, labelled: LabelledRows) -> Sequence[Tensor]:
        """For each class, the mean cross-entropy of its nodes, summed over the members."""
        one_hot = F.one_hot(labelled.y, outputs.shape[2])
        by_class = -(take_rows(outputs, labelled.rows).log_softmax(2) * one_hot).sum(1)
        return (by_class / one_hot.sum(1).clamp(min=1)).sum(0).unbind()

    def _new_gnn(self, epoch: int) -> Backbone:
        members = Members(self._members.seeds, f"matched {epoch}", self._members.device)
        params = {**_GNN, "model": self._model, "order": _ORDERS.get(self._model, 2)}
        return build_backbone(Runtime(members), self._problem.inputs, self._problem.outputs, params)
