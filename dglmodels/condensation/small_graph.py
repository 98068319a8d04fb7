"""A condensed graph, its class budgets, and its use as training data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dglmodels.nn.graph import DenseGraph
from dglmodels.training.labels import LabelledRows, Labels
from dglmodels.training.learning_task import LearningTask
from dglmodels.training.problem import View


@dataclass(frozen=True)
class SmallGraph:
    adjacency: Tensor
    """[N', N'], ready for propagation: it is never normalised again."""
    x: Tensor
    """[N', d]."""
    y: Tensor
    """[N'], where -1 marks a node that is not trained on."""


def as_training_data(graphs: Sequence[SmallGraph], learning_task: LearningTask) -> View:
    """One graph for each member, padded with isolated, unlabelled nodes to one size."""
    size = max(len(graph.y) for graph in graphs)
    gaps = [size - len(graph.y) for graph in graphs]
    adjacency = torch.stack([F.pad(graph.adjacency, (0, gap, 0, gap)) for graph, gap in zip(graphs, gaps)])
    x = torch.stack([F.pad(graph.x, (0, 0, 0, gap)) for graph, gap in zip(graphs, gaps)])
    y = torch.stack([F.pad(graph.y, (0, gap), value=-1) for graph, gap in zip(graphs, gaps)])
    return View(DenseGraph(adjacency), x, LabelledRows.all_of(y, learning_task))


def class_budgets(counts: np.ndarray, size: int) -> np.ndarray:
    """Nodes for each class, in proportion to its training nodes `counts`, and at least one where it has any."""
    present = counts > 0
    if size < present.sum():
        raise ValueError(f"{size} nodes cannot hold one of each of the {present.sum()} classes")
    ideal = counts * size / counts.sum()
    budgets: np.ndarray = np.maximum(ideal.astype(np.int64), present)
    while budgets.sum() < size:
        budgets[np.argmax(np.where(present, ideal - budgets, -np.inf))] += 1
    while budgets.sum() > size:
        budgets[np.argmin(np.where(budgets > 1, ideal - budgets, np.inf))] -= 1
    return budgets


def synthetic_labels(labels: Labels, size: int) -> Tensor:
    """Sorted labels [M, size], from each member's training labels."""
    counts = [np.bincount(y, minlength=labels.classes) for y in labels.train.y.cpu().numpy()]
    rows = [np.repeat(np.arange(labels.classes), class_budgets(count, size)) for count in counts]
    return torch.from_numpy(np.stack(rows)).to(labels.train.y.device)
