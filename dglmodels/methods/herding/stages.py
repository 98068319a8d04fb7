from __future__ import annotations

from functools import partial

import numpy as np

from dglmodels.condensation.coreset import coreset
from dglmodels.spec.output import Output
from dglmodels.task import Task


def pick(task: Task) -> Output:
    embeddings = task.inputs["embed"]["outputs"].cpu().numpy()
    graph = coreset(task.pack.problem, task.params["distill.nodes"], partial(herd, embeddings))
    return Output(tensors=vars(graph))


def herd(embeddings: np.ndarray, nodes: np.ndarray, count: int) -> np.ndarray:
    """The m-th pick is nearest to m μ less the sum of those chosen, where μ is the mean embedding of `nodes`."""
    points = embeddings[nodes]
    chosen: list[int] = []
    for m in range(1, count + 1):
        aim = m * points.mean(0) - points[chosen].sum(0)
        distances = np.linalg.norm(points - aim, axis=1)
        distances[chosen] = np.inf
        chosen.append(int(distances.argmin()))
    return nodes[chosen]
