"""Scores of a trained model when its input is damaged at test time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from dglmodels.classifier.predictor import Predictor
from dglmodels.classifier.stored import stored_model
from dglmodels.data.edges import Edges
from dglmodels.metrics import usual_metrics
from dglmodels.nn.features import to_dense
from dglmodels.nn.graph import Graph
from dglmodels.spec.output import Curve, Output
from dglmodels.task import Task
from dglmodels.training.problem import Problem

Scores = dict[str, list[float]]
"""For each score, its mean over the draws at each level."""


def robustness(task: Task) -> Output:
    model, params = stored_model(task), task.section("robustness")
    curves: dict[str, Curve] = {}
    metrics: dict[str, float] = {}
    for kind, measure in (("feature_noise", under_feature_noise), ("edge_drop", under_edge_drop)):
        if levels := sorted(set(params[kind] or ())):
            for score, values in measure(model, task.pack.problem, levels, params["draws"]).items():
                curves[f"{score}_under_{kind}"] = Curve(levels, values, kind.replace("_", " "))
                metrics |= {f"{score}_{kind}_{level:g}": value for level, value in zip(levels, values)}
    return Output(metrics=metrics, curves=curves)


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
    pairs = np.stack(sp.triu(graph.adjacency + graph.adjacency.T).nonzero())

    def with_only(kept: np.ndarray) -> Graph:
        adjacency = sp.csr_array(graph.adjacency.multiply(Edges(kept).adjacency(graph.nodes)))
        return Graph(adjacency, graph.device, graph.direction)

    def damage(rng: np.random.Generator) -> Callable[[float], Tensor]:
        shuffled = pairs[:, rng.permutation(pairs.shape[1])]
        return lambda level: model(with_only(shuffled[:, round(level * pairs.shape[1]) :]), problem.x)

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
    members = model.backbone.runtime.members
    score = partial(problem.labels.score, metrics=usual_metrics(problem.labels.metric))
    (clean,) = score(model(problem.graph, problem.x))
    seen = []
    for draw in range(draws):
        predictions = damage(members.rng(members.seeds[0], purpose, draw))
        seen.append([score(predictions(level))[0] if level else clean for level in levels])
    return {name: np.mean([[scores[name] for scores in row] for row in seen], 0).tolist() for name in clean}
