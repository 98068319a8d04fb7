from __future__ import annotations

from functools import partial

import torch.nn.functional as F
from torch import Tensor

from dglmodels.analyses.new_node import time_new_nodes
from dglmodels.language.neighbours import Surroundings
from dglmodels.language.pooling import pooled
from dglmodels.language.subgraphs import Subgraphs, train_on_subgraphs
from dglmodels.methods.ofa.model import PromptGnn, PromptGraphs, sentences
from dglmodels.spec.config import construct, section
from dglmodels.spec.output import Output
from dglmodels.task import Task

_SUBGRAPH = {"hops": 2, "most": 100}


def train_on_prompt_graphs(task: Task) -> Output:
    def binary_loss(scores: Tensor, y: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(scores, F.one_hot(y, task.classes).float())

    model, nodes_of = _new_gnn(task), partial(Surroundings(task).within, **_SUBGRAPH)
    prepare = partial(PromptGraphs.of, embeddings=_embeddings(task.inputs["pool"]["states"]), classes=task.classes)
    return train_on_subgraphs(task, "ofa", model, nodes_of, prepare, model, binary_loss)


def new_node(task: Task) -> Output:
    model, surroundings, embeddings = (
        _new_gnn(task).eval(),
        Surroundings(task),
        _embeddings(task.inputs["pool"]["states"]),
    )
    model.load_state_dict(section(task.inputs["prompt_graph"], "model"))

    def label(node: int) -> Tensor:
        embeddings[node] = _embeddings(pooled(task, [task.texts[node]]))[0]
        subgraph = Subgraphs.induced(surroundings.adjacency, [surroundings.within(node, **_SUBGRAPH)])
        scores: Tensor = model(PromptGraphs.of(subgraph, embeddings, task.classes))
        return scores[0]

    return time_new_nodes(task, label)


def _new_gnn(task: Task) -> PromptGnn:
    embedded = _embeddings(pooled(task, sentences(task.params["prompt.classes"])))
    task.pack.members.seed_globally("weights")
    return construct(PromptGnn, task.section("ofa"), embedded).to(task.device)


def _embeddings(states: Tensor) -> Tensor:
    """A sentence's is its last level, at unit length."""
    return F.normalize(states[:, -1], dim=1)
