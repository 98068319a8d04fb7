from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from dglmodels.analyses.new_node import time_new_nodes
from dglmodels.language.neighbours import Surroundings
from dglmodels.language.pooling import pooled
from dglmodels.language.subgraphs import Subgraphs, train_on_subgraphs
from dglmodels.methods.engine.model import Batch, SideNetwork
from dglmodels.spec.config import construct, section
from dglmodels.spec.output import Output
from dglmodels.task import Task


def train_side_network(task: Task) -> Output:
    model, prepare = _new_network(task), partial(Batch.of, states=task.inputs["pool"]["states"])
    return train_on_subgraphs(task, "engine", model, _sampler(task), prepare, model, F.cross_entropy)


def new_node(task: Task) -> Output:
    model, states, nodes_of = _new_network(task).eval(), task.inputs["pool"]["states"], _sampler(task)
    model.load_state_dict(section(task.inputs["side_network"], "model"))

    def label(node: int) -> Tensor:
        states[node] = pooled(task, [task.texts[node]])[0]
        logits: Tensor = model(Batch.of(Subgraphs.induced(task.pack.graph.adjacency, [nodes_of(node)]), states))
        return logits[0]

    return time_new_nodes(task, label)


def _new_network(task: Task) -> SideNetwork:
    _, levels, width = task.inputs["pool"]["states"].shape
    return construct(SideNetwork, task.section("engine"), task.pack.runtime, levels, width, task.classes)


def _sampler(task: Task) -> Callable[[int], np.ndarray]:
    surroundings = Surroundings(task)
    if task.params["engine.subgraph"] == "walk":
        return partial(surroundings.walk, steps=64, restart_chance=0.5)
    return partial(surroundings.within, hops=2, most=100)
