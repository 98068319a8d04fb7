"""Scores of a trained model when its input is damaged at test time."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from dglmodels.core.features import to_dense
from dglmodels.core.graph import Graph
from dglmodels.core.problem import Problem
from dglmodels.predictor import Predictor

Scores = dict[str, list[float]]
"""For each score, its mean over the draws at each level."""


def under_feature_noise(model: Predictor, problem: Problem, levels: Sequence[float], draws: int) -> Scores:
    """Gaussian noise whose standard deviation is `level` times that of all feature values."""
    x = to_dense(problem.x)
    spread = float(x.std())

    def damage(rng: np.random.Generator) -> Callable[[float], Tensor]:
        noise = torch.randn(x.shape, generator=torch.Generator().manual_seed(int(rng.integers(1 << 62)))).to(x.device)
        return lambda level: model(problem.graph, torch.add(x, noise, alpha=level * spread))

    return _average(model, problem, levels, draws, damage, "feature noise")


def under_edge_drop(model: Predictor, problem: Problem, levels: Sequence[float], draws: int) -> Scores:
    """The share `level` of the edges is deleted."""
    graph = problem.graph
    edges = np.stack(sp.triu(graph.adjacency).nonzero())

    def damage(rng: np.random.Generator) -> Callable[[float], Tensor]:
        shuffled = edges[:, rng.permutation(edges.shape[1])]
        return lambda level: model(
            Graph(shuffled[:, round(level * edges.shape[1]) :], graph.nodes, graph.device), problem.x
        )

    return _average(model, problem, levels, draws, damage, "edge drop")


def _average(
    model: Predictor,
    problem: Problem,
    levels: Sequence[float],
    draws: int,
    damage: Callable[[np.random.Generator], Callable[[float], Tensor]],
    purpose: str,
) -> Scores:
    """The draws depend on the seed alone, so models with one seed meet the same damage."""
    members = model.backbone.members
    (clean,) = problem.labels.score(model(problem.graph, problem.x))
    seen = []
    for draw in range(draws):
        logits = damage(members.rng(members.seeds[0], purpose, draw))
        seen.append([problem.labels.score(logits(level))[0] if level else clean for level in levels])
    return {name: np.mean([[score[name] for score in row] for row in seen], 0).tolist() for name in clean}
