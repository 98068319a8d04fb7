"""What a backbone is."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from torch import Tensor, nn

from dglmodels.core.adam import Group
from dglmodels.core.features import Features
from dglmodels.core.graph import Graph
from dglmodels.core.labels import Targets
from dglmodels.core.layers import Dropout
from dglmodels.core.members import Members
from dglmodels.core.problem import View


@dataclass(frozen=True, kw_only=True)
class BackboneConfig:
    """One member's model and its training. The members of a pack may differ in dropout, rates and decays only."""

    model: str | Callable[..., nn.Module] = "gcn"
    """A name in the registry, or a module class of the user's, which is built with `args`."""
    width: int = 256
    layers: int = 2
    heads: int = 4
    order: int = 2
    parts: int = 112
    label_share: float = 0.7
    sharpness: float = 0.3
    args: Mapping[str, Any] = field(default_factory=dict)
    dropout: float = 0.5
    lr: float = 1e-2
    weight_decay: float = 5e-4
    filter_lr: float = 1e-2
    filter_weight_decay: float = 0.0
    epochs: int = 200
    batch_size: int | None = None
    fanout: int = 10


class Backbone(nn.Module):
    """Maps a graph and features [M or 1, N, inputs] to outputs [M, N, outputs].

    It also takes a DGLGraph with features [N, inputs].
    """

    hops: int | None = None
    """How far an output looks; None for the whole graph."""
    linear_hops = 0
    """How many of them commute with the first linear map, and so can be applied to the features instead."""
    drops_inputs = True

    def __init__(self, members: Members, configs: Sequence[BackboneConfig], inputs: int, outputs: int) -> None:
        super().__init__()
        self.members = members
        self.configs = configs
        self.drop = Dropout(members, [config.dropout for config in configs])
        self.build(configs[0], inputs, outputs)

    def build(self, config: BackboneConfig, inputs: int, outputs: int) -> None:
        raise NotImplementedError

    def encode(self, graph: Any, x: Features) -> Tensor:
        raise NotImplementedError

    def forward(self, graph: Any, x: Features) -> Tensor:
        if not hasattr(graph, "blocks"):
            graph = Graph.from_dgl(graph, self.members.device)
        return self.encode(graph, x[None] if isinstance(x, Tensor) and x.ndim == 2 else x)

    def precomputed(self, view: View) -> View:
        """A view that gives the same outputs sooner, as long as there is no dropout."""
        return view if self.hops is None else view.precomputed(self.hops, self.linear_hops, self.members.dtype)

    def supervise(
        self, graph: Any, x: Features, targets: Targets, classify: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, Tensor]:
        """The training loss [M], and the outputs."""
        outputs = self(graph, x)
        return targets.loss(classify(outputs)), outputs

    def group(self, parameters: Sequence[Tensor]) -> Group:
        return Group(parameters, [c.lr for c in self.configs], [c.weight_decay for c in self.configs])

    def groups(self) -> list[Group]:
        return [self.group(list(self.parameters()))]


class Layered(Backbone):
    """`layers` layers of one hop each, with dropout before each and ReLU between them."""

    def layer(self, config: BackboneConfig, inputs: int, outputs: int) -> nn.Module:
        raise NotImplementedError

    def build(self, config: BackboneConfig, inputs: int, outputs: int) -> None:
        self.hops = config.layers
        self.layers = nn.ModuleList(self.layer(config, *shape) for shape in layer_shapes(config, inputs, outputs))

    def encode(self, graph: Any, x: Features) -> Tensor:
        h: Any = x
        for depth, (layer, block) in enumerate(zip(self.layers, graph.blocks(len(self.layers)))):
            h = layer(block, self.drop(h.relu_() if depth else h))
        outputs: Tensor = h
        return outputs


def layer_shapes(config: BackboneConfig, inputs: int, outputs: int) -> list[tuple[int, int]]:
    return list(pairwise([inputs, *[config.width] * (config.layers - 1), outputs]))
