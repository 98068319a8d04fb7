"""Coresets: real training nodes, picked class by class, and the subgraph that they induce."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch

from dglmodels.condense.small_graph import SmallGraph, class_budgets
from dglmodels.core.features import feature_rows, to_dense
from dglmodels.core.graph import normalize_dense
from dglmodels.core.problem import Problem

Picker = Callable[[np.ndarray, int], np.ndarray]
"""Chooses some of one class's training nodes."""


def coreset(problem: Problem, size: int, pick: Picker) -> SmallGraph:
    train, graph = problem.labels.train, problem.graph
    nodes, classes = train.rows[0].cpu().numpy(), train.classes[0].cpu().numpy()
    if size > len(nodes):
        raise ValueError(f"a coreset of {size} nodes cannot be picked from {len(nodes)} training nodes")
    budgets = class_budgets(np.bincount(classes), size)
    chosen = np.concatenate([pick(nodes[classes == c], budget) for c, budget in enumerate(budgets) if budget])
    adjacency = torch.from_numpy(graph.adjacency[chosen][:, chosen].toarray()).to(graph.device, torch.float32)
    y = torch.from_numpy(np.repeat(np.arange(len(budgets)), budgets)).to(graph.device)
    return SmallGraph(normalize_dense(adjacency[None])[0], to_dense(feature_rows(problem.x, chosen))[0], y)


def at_random(rng: np.random.Generator) -> Picker:
    return lambda nodes, count: rng.choice(nodes, count, replace=False)


def herding(embeddings: np.ndarray) -> Picker:
    """The m-th pick is nearest to m μ less the sum of those chosen (Welling, 2009)."""

    def pick(nodes: np.ndarray, count: int) -> np.ndarray:
        e = embeddings[nodes]
        chosen: list[int] = []
        for m in range(1, count + 1):
            distances = np.linalg.norm(e - (m * e.mean(0) - e[chosen].sum(0)), axis=1)
            distances[chosen] = np.inf
            chosen.append(int(distances.argmin()))
        return nodes[chosen]

    return pick


def k_center(embeddings: np.ndarray) -> Picker:
    """Start nearest to μ, then add the node farthest from those chosen (Sener and Savarese, 2018)."""

    def pick(nodes: np.ndarray, count: int) -> np.ndarray:
        e = embeddings[nodes]
        chosen = [int(np.linalg.norm(e - e.mean(0), axis=1).argmin())]
        distances = np.full(len(e), np.inf)
        while len(chosen) < count:
            distances = np.minimum(distances, np.linalg.norm(e - e[chosen[-1]], axis=1))
            distances[chosen[-1]] = -1
            chosen.append(int(distances.argmax()))
        return nodes[chosen]

    return pick
