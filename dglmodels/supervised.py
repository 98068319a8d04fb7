"""Node classifiers, trained on labels alone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dglmodels.backbones.base import BackboneConfig
from dglmodels.backbones.registry import build_backbone
from dglmodels.core.adam import Adam, Group
from dglmodels.core.features import Features, feature_rows
from dglmodels.core.labels import Targets
from dglmodels.core.layers import Linear
from dglmodels.core.members import Members
from dglmodels.core.problem import Problem, View
from dglmodels.core.training import History, Phase, train


class Classifier(nn.Module):
    """A backbone whose outputs are the logits or, with `head`, z = ReLU(backbone) and a linear map of z."""

    def __init__(
        self, members: Members, configs: Sequence[BackboneConfig], inputs: int, classes: int, head: bool = True
    ) -> None:
        super().__init__()
        self.members = members
        self.backbone = build_backbone(members, configs, inputs, configs[0].width if head else classes)
        self.head = Linear(members, configs[0].width, classes) if head else None

    def classify(self, outputs: Tensor) -> Tensor:
        return self.head(self.backbone.drop(outputs.relu())) if self.head else outputs

    def forward(self, graph: Any, x: Features) -> Tensor:
        return self.classify(self.backbone(graph, x))

    def groups(self) -> list[Group]:
        return [*self.backbone.groups(), self.backbone.group(list(self.head.parameters()) if self.head else [])]


def fit(model: Classifier, problem: Problem, training: View | None = None, select: bool = True) -> list[History]:
    """Train on the problem's training nodes, or on `training`, and `select` the epoch on validation nodes."""
    backbone, config = model.backbone, model.backbone.configs[0]
    whole = [] if config.batch_size else [training or problem.training(backbone.hops)]
    whole = whole if backbone.drops_inputs else list(map(backbone.precomputed, whole))

    def losses() -> Iterator[Tensor]:
        for view in whole or _sampled_batches(model, problem):
            yield backbone.supervise(view.graph, view.x, view.targets, model.classify)[0]

    phase = Phase(Adam(*model.groups()), losses, replayable=bool(whole) and isinstance(config.model, str))
    if not select:
        return train(model.members, model, [phase], config.epochs)
    view = backbone.precomputed(problem.validation(backbone.hops))
    return train(model.members, model, [phase], config.epochs, lambda: view.targets.accuracy(model(view.graph, view.x)))


def _sampled_batches(model: Classifier, problem: Problem) -> Iterator[View]:
    members, hops, config = model.members, model.backbone.hops, model.backbone.configs[0]
    if len(members) != 1 or hops is None or config.batch_size is None:
        raise ValueError("neighbour sampling needs a pack of one and a backbone with a fixed number of hops")
    rng = members.rng(members.seeds[0], "batches", members.epoch)
    nodes, classes = problem.labels.train.rows[0].cpu().numpy(), problem.labels.train.classes
    for batch in np.array_split(rng.permutation(len(nodes)), -(-len(nodes) // config.batch_size)):
        field = problem.graph.sample(nodes[batch], hops, config.fanout, int(rng.integers(1 << 31)))
        yield View(
            field, feature_rows(problem.x, field.nodes), Targets.of_all_rows(classes[:, torch.from_numpy(batch)])
        )
