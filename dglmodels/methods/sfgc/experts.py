"""GCNs that are trained on the real graph. Only the weights that a student starts from or aims at are kept."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from dglmodels.backbones.gcn.model import GCN
from dglmodels.backbones.layered import StackConfig
from dglmodels.condensation.propagation import feature_matrix
from dglmodels.kernels.optimizer import Group, Optimizer
from dglmodels.nn.features import as_features
from dglmodels.spec.config import construct
from dglmodels.spec.output import Output
from dglmodels.task import Task
from dglmodels.training.loop import Trainer
from dglmodels.training.phase import Phase
from dglmodels.training.problem import Problem, View


@dataclass(frozen=True, kw_only=True)
class ExpertsConfig:
    count: int
    width: int
    optimizer: str
    lr: float
    weight_decay: float
    starts: int
    spacing_epochs: int
    span_epochs: int


def train_experts(task: Task) -> Output:
    """The tensors are `unit`, by which the features were divided, and those of `Trajectories`, in half precision."""
    config, problem = construct(ExpertsConfig, task.section("experts")), task.pack.problem
    unit = _usual_row_sum(problem)
    problem = replace(problem, x=as_features(feature_matrix(problem) / unit, task.device))
    view = problem.training(2).precomputed(2, linear_hops=1, dtype=task.pack.runtime.precision.dtype)
    seeds = range(config.count)
    packs = [[seed] for seed in seeds] if task.device.type == "cpu" else [list(seeds)]
    parts = [_trajectories(task.pack.trainer.scratch(pack), config, problem, view) for pack in packs]
    tensors = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        return Output(failure="diverged: an expert's weights are not finite. Lower experts.lr")
    return Output(tensors=tensors | {"unit": torch.tensor([unit])})


def _usual_row_sum(problem: Problem) -> float:
    """The published rates are for rows that sum to 1. At another scale, plain gradient steps diverge or stall."""
    sums = abs(feature_matrix(problem)[problem.labels.train.rows[0].cpu().numpy()]).sum(1)
    return float(sums[sums > 0].mean()) if sums.any() else 1.0


def _trajectories(trainer: Trainer, config: ExpertsConfig, problem: Problem, view: View) -> dict[str, Tensor]:
    stack = StackConfig(width=config.width, layers=2, dropout=0)
    gcn = GCN(trainer.runtime, problem.inputs, problem.outputs, stack=stack)
    layers: Any = gcn.layers
    for layer in layers:  # as the authors start: from Xavier's larger weights, students are unstable at their rates
        inputs, outputs = layer.linear.weight.shape[1:]
        layer.linear.weight = trainer.runtime.initializer.uniform((inputs, outputs), inputs**-0.5)
        layer.bias = trainer.runtime.initializer.uniform((1, outputs), inputs**-0.5)
    labelled = replace(view.labelled, y=view.labelled.y.expand(len(trainer.runtime.members), -1))
    starts = [place * config.spacing_epochs for place in range(config.starts)]
    targets = [start + config.span_epochs for start in starts]
    layers_at: dict[int, Sequence[Tensor]] = {}

    def keep_weights(epoch: int) -> None:
        if epoch in (*starts, *targets):
            layers_at[epoch] = [torch.cat([layer.linear.weight, layer.bias], 1).detach() for layer in layers]

    group = Group(gcn.parameters(), config.lr, config.weight_decay, rule=config.optimizer, momentum=0)
    phase = Phase(Optimizer(group), lambda: [labelled.loss(gcn(view.graph, view.x))], prepare=keep_weights)
    trainer.train(gcn, [phase], targets[-1])
    keep_weights(targets[-1])
    tensors: dict[str, Tensor] = {}
    for layer, name in enumerate(("first", "second")):
        before, after = (
            torch.stack([layers_at[epoch][layer] for epoch in epochs], 1).flatten(0, 1) for epochs in (starts, targets)
        )
        tensors |= {f"{name}_start": before.half(), f"{name}_move": (after - before).half()}
    return tensors
