"""A classifier while it trains."""

from __future__ import annotations

from typing import Any

from torch import Tensor, nn

from dglmodels.backbones.base import Backbone
from dglmodels.kernels.optimizer import Group, PerMember
from dglmodels.nn.features import Features
from dglmodels.nn.layers import Dropout, Linear
from dglmodels.nn.runtime import Runtime


class Head(nn.Module):
    """Logits from a backbone's outputs: a linear map of z = ReLU(outputs), after dropout."""

    def __init__(self, runtime: Runtime, width: int, outputs: int, dropout: PerMember) -> None:
        super().__init__()
        self.drop = Dropout(runtime, dropout)
        self.linear = Linear(runtime, width, outputs)

    def forward(self, backbone_outputs: Tensor) -> Tensor:
        logits: Tensor = self.linear(self.drop(backbone_outputs.relu()))
        return logits


class Classifier(nn.Module):
    """Without a head, the backbone's outputs are the logits."""

    def __init__(self, backbone: Backbone, head: Head | None = None) -> None:
        super().__init__()
        self.backbone, self.head = backbone, head

    def classify(self, backbone_outputs: Tensor) -> Tensor:
        return self.head(backbone_outputs) if self.head else backbone_outputs

    def forward(self, graph: Any, x: Features) -> Tensor:
        return self.classify(self.backbone(graph, x))

    def optimizer_groups(self, lr: PerMember, weight_decay: PerMember) -> list[Group]:
        groups = self.backbone.optimizer_groups(lr, weight_decay)
        if self.head:
            groups.append(Group(self.head.parameters(), lr, weight_decay))
        return groups
