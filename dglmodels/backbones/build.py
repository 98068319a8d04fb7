"""A backbone from its section of the parameters."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
from torch import Tensor

from dglmodels.backbones import model_module
from dglmodels.backbones.base import Backbone
from dglmodels.backbones.layered import Layered, StackConfig
from dglmodels.kernels.optimizer import Group, PerMember
from dglmodels.nn.features import Features
from dglmodels.nn.graph import Graph, Structure
from dglmodels.nn.runtime import Runtime
from dglmodels.spec.config import Config, construct, section
from dglmodels.spec.model_names import is_own_model


def build_backbone(runtime: Runtime, inputs: int, outputs: int, params: Config, two_way: bool = False) -> Backbone:
    """`params["model"]` is a built-in backbone's name, or a class from outside, or its name.

    The model is imported by name, so that no other is part of a task's key. `two_way` is for a graph that keeps its in-
    and out-neighbours apart.
    """
    name = params["model"] if isinstance(params["model"], str) and not is_own_model(params["model"]) else "custom"
    model: Callable[..., Backbone] = import_module(model_module(name)).MODEL
    stack = construct(StackConfig, {**params, "two_way": two_way})
    arguments = {"args": section(params, "args"), "stack": stack, **params}
    backbone = construct(model, arguments, runtime, inputs, outputs)
    if two_way and not isinstance(backbone, Layered) and backbone.hops != 0:
        return TwoWay(backbone, construct(model, arguments, runtime, inputs, outputs))
    return backbone


class TwoWay(Backbone):
    """One backbone along the edges, plus another against them."""

    def __init__(self, incoming: Backbone, outgoing: Backbone) -> None:
        super().__init__(incoming.runtime, incoming.hops)
        self.incoming, self.outgoing = incoming, outgoing
        self.drops_inputs, self.is_replayable = incoming.drops_inputs, incoming.is_replayable

    def encode(self, graph: Any, x: Features) -> Tensor:
        outputs: Tensor = self.incoming(graph, x) + self.outgoing(graph.opposite, x)
        return outputs

    def sample(self, graph: Graph, outputs: np.ndarray, fanout: int, seed: int) -> tuple[Structure, np.ndarray]:
        return self.incoming.sample(graph, outputs, fanout, seed)

    def optimizer_groups(self, lr: PerMember, weight_decay: PerMember) -> list[Group]:
        return [group for part in (self.incoming, self.outgoing) for group in part.optimizer_groups(lr, weight_decay)]
