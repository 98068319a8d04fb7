"""The optional first stage: a GCN whose node vectors agree with the frozen text embeddings."""

from __future__ import annotations

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dglmodels.backbones.gcn.model import GCN
from dglmodels.backbones.layered import StackConfig
from dglmodels.language.neighbours import Surroundings, visible_nodes
from dglmodels.language.tuning import Tuning, tune
from dglmodels.nn.features import feature_rows
from dglmodels.spec.output import Output
from dglmodels.task import Task

TEMPERATURE = 0.07
_NEIGHBOURS = 3
_GCN = StackConfig(width=256, layers=2, dropout=0)


def ground(task: Task) -> Output:
    """The loss between a text and its neighbours' is left out, since neither side trains."""
    graph, x, text, nodes, surroundings = (
        task.pack.graph,
        task.pack.x,
        task.text,
        visible_nodes(task),
        Surroundings(task),
    )
    gcn = GCN(task.pack.runtime, x.shape[2], text.shape[1], stack=_GCN)

    def loss_of(batch: np.ndarray) -> Tensor:
        field = graph.around(nodes[batch], 2)
        vectors = gcn(field, feature_rows(x, field.nodes))[0].float()
        around = [surroundings.rings(node, 1, _NEIGHBOURS)[0] for node in nodes[batch].tolist()]
        nearby = torch.stack([text[ring if len(ring) else [node]].mean(0) for node, ring in zip(nodes[batch], around)])
        return symmetric_loss(vectors, text[nodes[batch]]) + symmetric_loss(vectors, nearby)

    history = tune(task, gcn, loss_of, len(nodes), Tuning.of(task, "grounding"))
    with task.pack.runtime.precision.exact():
        return history.as_output({"vectors": gcn(graph, x)[0]})


def symmetric_loss(first: Tensor, second: Tensor) -> Tensor:
    scores = F.normalize(first, dim=1) @ F.normalize(second, dim=1).T / TEMPERATURE
    own = torch.arange(len(scores), device=scores.device)
    return (F.cross_entropy(scores, own) + F.cross_entropy(scores.T, own)) / 2
