from __future__ import annotations

from dglmodels.methods.coarsening.model import coarsen
from dglmodels.spec.output import Output
from dglmodels.task import Task


def coarsen_graph(task: Task) -> Output:
    return Output(tensors=vars(coarsen(task.pack.problem, task.params["distill.nodes"], task.pack.visible_nodes)))
