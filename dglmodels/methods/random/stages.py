from __future__ import annotations

import numpy as np

from dglmodels.condensation.coreset import coreset
from dglmodels.spec.output import Output
from dglmodels.task import Task


def pick(task: Task) -> Output:
    rng = task.pack.members.rng(task.seed, "coreset")

    def at_random(nodes: np.ndarray, count: int) -> np.ndarray:
        return rng.choice(nodes, count, replace=False)

    return Output(tensors=vars(coreset(task.pack.problem, task.params["distill.nodes"], at_random)))
