"""The teachers' joint answer, and the backbone that imitates it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from math import log

import torch
import torch.nn.functional as F
from torch import Tensor

from dglmodels.classifier.build import new_classifier
from dglmodels.classifier.config import FitConfig
from dglmodels.classifier.fit import fit
from dglmodels.classifier.predictor import Predictor
from dglmodels.classifier.stored import input_backbone, scored_outputs
from dglmodels.metrics import MULTILABEL, REGRESSION
from dglmodels.nn.features import take_rows
from dglmodels.spec.output import Output
from dglmodels.task import Pack, Task
from dglmodels.training.labels import LabelledRows, Labels

_WEIGHING_STEPS, _WEIGHING_RATE = 100, 0.1
_PULL_TO_EQUAL = 5e-3
"""It keeps a few validation nodes from giving all the weight to one teacher."""


def train_student(pack: Pack) -> list[Output]:
    problem, params = pack.problem, pack.section("backbone")
    answers = joint_answers(torch.stack([_teachers_outputs(task) for task in pack.tasks], 1), problem.labels.val)
    imitation = _imitation(pack, answers)

    model, whole_graph = new_classifier(pack.runtime, problem, params), problem.training(hops=None)
    histories = fit(pack.trainer, model, problem, FitConfig.of(params), whole_graph, further_loss=imitation)
    outputs = scored_outputs(Predictor.of(model), problem, histories)
    return [
        replace(output, metrics={**output.metrics, **scores})
        for output, scores in zip(outputs, _teachers_scores(answers, problem.labels))
    ]


def joint_answers(outputs: Tensor, val: LabelledRows) -> Tensor:
    """A sum [M, N, C] of the teachers' outputs [T, M, N, C], with the positive weights that fit `val` best."""
    on_val = torch.stack([take_rows(each, val.rows) for each in outputs])
    log_weights = outputs.new_full((*outputs.shape[:2], 1, 1), -log(len(outputs)), requires_grad=True)
    optimizer = torch.optim.Adam([log_weights], _WEIGHING_RATE)
    for _ in range(_WEIGHING_STEPS):
        loss = val.learning_task.loss((log_weights.exp() * on_val).sum(0), val.y).sum()
        inequality = (log_weights - log_weights.mean(0)).square().sum()
        (log_weights.grad,) = torch.autograd.grad(loss + _PULL_TO_EQUAL * inequality, log_weights)
        optimizer.step()
    return (log_weights.detach().exp() * outputs).sum(0)


def _teachers_outputs(task: Task) -> Tensor:
    """[T, N, C]. The backbone on labels alone is one of them, for graphs that suit it better than the others."""
    problem = task.pack.problem
    own = replace(input_backbone(task), calibration=None)(problem.graph, problem.x)
    others = [tensors["outputs"].float() for stage, tensors in task.inputs.items() if stage != "backbone"]
    return torch.cat([own, *others])


def _imitation(pack: Pack, answers: Tensor) -> Callable[[Tensor], Tensor]:
    """From the student's outputs [M, N, C] to its weighted loss [M] on the teachers' answers."""
    params, labels = pack.section("imitation"), pack.labels
    weight = pack.members.tensor(params["weight"])
    temperature = pack.members.tensor(params["temperature"])[:, None, None]
    shares = _node_shares(params["nodes"], labels, answers)
    errors = _errors(labels.learning_task.name, answers, temperature)
    return lambda outputs: weight * (shares * errors(outputs.float()).sum(2)).sum(1)


def _errors(learning_task: str, answers: Tensor, temperature: Tensor) -> Callable[[Tensor], Tensor]:
    """The terms [M, N, C] of the task's loss, with the teachers' answers in place of labels."""
    if learning_task == REGRESSION:
        return lambda outputs: (outputs - answers).square()
    if learning_task == MULTILABEL:
        chances = (answers / temperature).sigmoid()
        return lambda outputs: F.binary_cross_entropy_with_logits(outputs, chances, reduction="none")
    chances = (answers / temperature).softmax(2)
    return lambda outputs: -chances * outputs.log_softmax(2)


def _node_shares(nodes: str, labels: Labels, answers: Tensor) -> Tensor:
    """[M, N], equal among the imitated nodes and 0 elsewhere."""
    is_imitated = answers.new_ones(answers.shape[:2])
    if nodes == "train":
        is_imitated.zero_().scatter_(1, labels.train.rows, 1.0)
    elif nodes == "unscored":
        is_imitated.scatter_(1, labels.scored_nodes, 0.0)
    return is_imitated / is_imitated.sum(1, keepdim=True)


def _teachers_scores(answers: Tensor, labels: Labels) -> list[dict[str, float]]:
    calibration = labels.calibration(answers)
    scores = labels.score(calibration(answers) if calibration else answers, [labels.metric])
    return [{f"teachers_{name}": score for name, score in own.items()} for own in scores]
