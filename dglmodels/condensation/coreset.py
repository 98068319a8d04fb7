"""Coresets: real training nodes, picked class by class, and the subgraph that they induce."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch

from dglmodels.condensation.small_graph import SmallGraph, class_budgets
from dglmodels.nn.features import feature_rows, to_dense
from dglmodels.nn.graph import normalize_dense
from dglmodels.training.problem import Problem

Picker = Callable[[np.ndarray, int], np.ndarray]
"""Chooses a given number of one class's training nodes."""


def coreset(problem: Problem, size: int, pick: Picker) -> SmallGraph:
    train, graph = problem.labels.train, problem.graph
    nodes, classes = train.rows[0].cpu().numpy(), train.y[0].cpu().numpy()
    if size > len(nodes):
        raise ValueError(f"a coreset of {size} nodes cannot be picked from {len(nodes)} training nodes")
    budgets = class_budgets(np.bincount(classes), size)
    chosen = np.concatenate([pick(nodes[classes == c], budget) for c, budget in enumerate(budgets) if budget])
    adjacency = torch.from_numpy(graph.adjacency[chosen][:, chosen].toarray()).to(graph.device, torch.float32)
    y = torch.from_numpy(np.repeat(np.arange(len(budgets)), budgets)).to(graph.device)
    return SmallGraph(normalize_dense(adjacency[None])[0], to_dense(feature_rows(problem.x, chosen))[0], y)
