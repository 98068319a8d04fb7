"""Labels for the nodes outside the training split, from linear models. A centre then averages many more nodes."""

from __future__ import annotations

from collections.abc import Iterator
from heapq import nlargest

import torch
import torch.nn.functional as F
from torch import Tensor

from dglmodels.metrics import METRICS
from dglmodels.training.problem import Problem

_HOPS = (1, 2, 4, 8, 16)
_PENALTIES = (0.01, 0.1, 1, 10)
_AVERAGED_MODELS = 8
_INTERCEPT = 0.1
_TINY = 1e-30


def predicted_labels(problem: Problem, x: Tensor) -> Tensor:
    """[N], from features x [1, N, r]. Training nodes keep their own, and validation nodes choose the models."""
    labels, metric = problem.labels, METRICS[problem.labels.metric]

    def merit(outputs: Tensor) -> float:
        return metric.sign * float(labels.val.score(metric, outputs))

    votes = x.new_zeros(x.shape[1], problem.outputs)
    for outputs in nlargest(_AVERAGED_MODELS, _ridge_outputs(problem, x), key=merit):
        centred = outputs[0] - outputs[0].mean(1, keepdim=True)
        votes += centred / centred.std().clamp(min=_TINY)
    return votes.argmax(1).index_copy(0, labels.train.rows[0], labels.train.y[0])


def _ridge_outputs(problem: Problem, x: Tensor) -> Iterator[Tensor]:
    """[1, N, C] of each ridge regression on the unit rows of X + ÂX + … + ÂᵏX, as they are and smoothed once."""
    train, smooth = problem.labels.train, problem.graph.block.smooth
    targets = F.one_hot(train.y[0], problem.outputs).double()
    hop, total = x, x.clone()
    for depth in range(1, max(_HOPS) + 1):
        hop = smooth(hop)
        total += hop
        if depth not in _HOPS:
            continue
        rows = F.pad(F.normalize(total[0], dim=1, eps=_TINY), (0, 1), value=_INTERCEPT)
        known = rows[train.rows[0]].double()
        gram, moments = known.T @ known, known.T @ targets
        for penalty in _PENALTIES:
            weights = torch.linalg.solve(gram + penalty * torch.eye(len(gram), device=gram.device), moments)
            outputs = (rows @ weights.float())[None]
            yield outputs
            yield smooth(outputs)
