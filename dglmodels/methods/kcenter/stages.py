from __future__ import annotations

from functools import partial

import numpy as np

from dglmodels.condensation.coreset import coreset
from dglmodels.spec.output import Output
from dglmodels.task import Task


def pick(task: Task) -> Output:
    embeddings = task.inputs["embed"]["outputs"].cpu().numpy()
    graph = coreset(task.pack.problem, task.params["distill.nodes"], partial(cover, embeddings))
    return Output(tensors=vars(graph))


def cover(embeddings: np.ndarray, nodes: np.ndarray, count: int) -> np.ndarray:
    """Start nearest to the mean embedding of `nodes`, then keep adding the node that is farthest from those chosen."""
    points = embeddings[nodes]
    chosen = [int(np.linalg.norm(points - points.mean(0), axis=1).argmin())]
    distances = np.full(len(points), np.inf)
    while len(chosen) < count:
        distances = np.minimum(distances, np.linalg.norm(points - points[chosen[-1]], axis=1))
        distances[chosen[-1]] = -1
        chosen.append(int(distances.argmax()))
    return nodes[chosen]
