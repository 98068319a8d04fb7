"""The published start: features that a perceptron assigns to the synthetic labels."""

from __future__ import annotations

from dataclasses import dataclass

from torch import Tensor, nn

from dglmodels.backbones.mlp.model import MLP
from dglmodels.classifier.config import FitConfig
from dglmodels.classifier.fit import fit
from dglmodels.classifier.model import Classifier
from dglmodels.condensation.small_graph import synthetic_labels
from dglmodels.kernels.optimizer import Group, Optimizer, PerMember
from dglmodels.spec.config import construct
from dglmodels.spec.output import Output
from dglmodels.task import Pack
from dglmodels.training.labels import LabelledRows
from dglmodels.training.log import History
from dglmodels.training.loop import Trainer
from dglmodels.training.phase import Phase
from dglmodels.training.problem import Problem

_MLP_WIDTH = 256


@dataclass(frozen=True, kw_only=True)
class InitConfig:
    mlp_epochs: int
    mlp_lr: PerMember
    mlp_weight_decay: PerMember
    mlp_dropout: PerMember
    mlp_keep: str
    epochs: int
    lr: PerMember
    weight_decay: PerMember


def initialize(pack: Pack) -> list[Output]:
    y = synthetic_labels(pack.labels, pack.section("distill")["nodes"])
    x, histories = initial_features(pack.trainer, construct(InitConfig, pack.section("init")), pack.problem, y)
    return [history.as_output({"x": x[member], "y": y[member]}) for member, history in enumerate(histories)]


def initial_features(trainer: Trainer, config: InitConfig, problem: Problem, y: Tensor) -> tuple[Tensor, list[History]]:
    """Features X' [M, N', d] that a perceptron, trained on the real training nodes, assigns to the labels y [M, N']."""
    runtime, size, inputs = trainer.runtime, y.shape[1], problem.inputs
    mlp = Classifier(MLP(runtime, inputs, problem.outputs, width=_MLP_WIDTH, layers=2, dropout=config.mlp_dropout))
    mlp_training = FitConfig(lr=config.mlp_lr, weight_decay=config.mlp_weight_decay, epochs=config.mlp_epochs)
    fit(trainer, mlp, problem, mlp_training, selects_epoch=config.mlp_keep == "best")
    mlp.requires_grad_(False)

    x = runtime.initializer.uniform((size, inputs), (6 / (size + inputs)) ** 0.5)
    labelled = LabelledRows.all_of(y, problem.labels.learning_task)
    phase = Phase(Optimizer(Group([x], config.lr, config.weight_decay)), lambda: [labelled.loss(mlp(problem.graph, x))])
    histories = trainer.train(nn.ParameterList([x]), [phase], config.epochs)
    return x.detach(), histories
