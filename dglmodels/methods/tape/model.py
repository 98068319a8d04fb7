from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from dglmodels.backbones.base import Backbone
from dglmodels.kernels.optimizer import Group, PerMember
from dglmodels.nn.features import Features
from dglmodels.training.problem import View

RANK_WIDTH = 128


class OnRanks(Backbone):
    """A backbone that reads a learnt embedding of each ranked class. Its input has one one-hot vector for each rank."""

    def __init__(self, backbone: Backbone, classes: int) -> None:
        super().__init__(backbone.runtime, backbone.hops)
        self.backbone, self.trains_on_whole_graph = backbone, backbone.trains_on_whole_graph
        self.is_replayable = backbone.is_replayable
        self.table = backbone.runtime.initializer.uniform((classes + 1, RANK_WIDTH), 3**0.5)

    def encode(self, graph: Any, x: Features) -> Tensor:
        assert isinstance(x, torch.Tensor)
        by_rank = x.unflatten(2, (-1, self.table.shape[1]))
        outputs: Tensor = self.backbone(graph, (by_rank @ self.table[0]).flatten(2))
        return outputs

    def precomputed(self, view: View) -> View:
        """As it is: padding the features for a faster product would mix up the ranks."""
        return view

    def optimizer_groups(self, lr: PerMember, weight_decay: PerMember) -> list[Group]:
        return [*self.backbone.optimizer_groups(lr, weight_decay), Group([self.table], lr, weight_decay)]
