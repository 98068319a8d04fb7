"""How long it takes to label one node that has just arrived, with the model loaded and its neighbours known."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from dglmodels.classifier.stored import stored_model
from dglmodels.spec.output import Output
from dglmodels.task import Task

_NODES = 15


def new_node(task: Task) -> Output:
    model, graph, x = stored_model(task), task.pack.graph, task.pack.x
    return time_new_nodes(task, lambda node: model.of_node(graph, x, node))


def time_new_nodes(task: Task, label: Callable[[int], Tensor]) -> Output:
    """`label` gives a node's outputs [C]. The nodes that were timed are stored with their outputs."""
    nodes = np.linspace(0, task.pack.graph.nodes - 1, _NODES).astype(int)
    outputs, times = [], []
    with torch.no_grad():
        label(int(nodes[0]))  # so that loading is not counted
        for node in nodes.tolist():
            started = time.perf_counter()
            outputs.append(label(node).float().cpu())  # waits for a GPU
            times.append(1e3 * (time.perf_counter() - started))
    return Output({"new_node_ms": statistics.median(times)}, {"nodes": nodes, "outputs": torch.stack(outputs)})
