"""Training a classifier on labels."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import ceil

import numpy as np
import torch
from torch import Tensor

from dglmodels.backbones.base import Backbone
from dglmodels.classifier.config import FitConfig
from dglmodels.classifier.model import Classifier
from dglmodels.classifier.objective import Objective
from dglmodels.nn.features import feature_rows
from dglmodels.training.labels import LabelledRows
from dglmodels.training.log import History
from dglmodels.training.loop import Trainer
from dglmodels.training.phase import Phase, Selection
from dglmodels.training.problem import Problem, View


def fit(
    trainer: Trainer,
    model: Classifier,
    problem: Problem,
    config: FitConfig,
    training: View | None = None,
    selects_epoch: bool = True,
    further_loss: Callable[[Tensor], Tensor] | None = None,
) -> list[History]:
    """Train on the problem's training nodes, or on `training`. The epoch is selected on its validation nodes.

    `further_loss` maps the model's outputs to a term [M] that is added to the loss on labels.
    """
    backbone, objective = model.backbone, Objective(model.backbone, config)
    whole = None
    if not config.batch_size:
        whole = training or problem.training(None if backbone.trains_on_whole_graph else backbone.hops)
        if not backbone.drops_inputs:
            whole = backbone.precomputed(whole)

    def losses() -> Iterator[Tensor]:
        batches = [whole] if whole else _sampled_batches(backbone, problem, config)
        for view in batches:
            loss, outputs = objective.supervise(view, model.classify)
            yield loss + further_loss(model.classify(outputs)) if further_loss else loss

    optimizer = config.new_optimizer(trainer.runtime, *model.optimizer_groups(config.lr, config.weight_decay))
    phase = Phase(optimizer, losses, replayable=whole is not None and backbone.is_replayable)
    selection = on_validation_nodes(backbone, model.classify, problem, config) if selects_epoch else None
    return trainer.train(model, [phase], config.epochs, selection, objective.curves)


def on_validation_nodes(
    backbone: Backbone, classify: Callable[[Tensor], Tensor], problem: Problem, config: FitConfig
) -> Selection:
    view = backbone.precomputed(problem.validation(backbone.hops))
    selection = problem.labels.selection(view.labelled, lambda: classify(backbone(view.graph, view.x)))
    if config.patience is None:
        return selection
    each = backbone.runtime.members.each(config.patience)
    return replace(selection, patience=tuple(patience or config.epochs for patience in each))


def _sampled_batches(backbone: Backbone, problem: Problem, config: FitConfig) -> Iterator[View]:
    members, train = backbone.runtime.members, problem.labels.train
    if len(members) != 1 or not (config.batch_size and config.fanout):
        raise ValueError("neighbour sampling needs a pack of one and a fanout")
    rng = members.rng(members.seeds[0], "batches", backbone.runtime.clock.epoch)
    nodes = train.rows[0].cpu().numpy()
    for batch in np.array_split(rng.permutation(len(nodes)), ceil(len(nodes) / config.batch_size)):
        graph, inputs = backbone.sample(problem.graph, nodes[batch], config.fanout, int(rng.integers(1 << 31)))
        labelled = LabelledRows.all_of(train.y[:, torch.from_numpy(batch)], train.learning_task)
        yield View(graph, feature_rows(problem.x, inputs), labelled)
