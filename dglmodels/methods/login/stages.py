"""Only training nodes are asked about, a prompt shows only other training nodes' labels, and validation nodes pick."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor

from dglmodels.analyses.new_node import time_new_nodes
from dglmodels.language.answers import Reading
from dglmodels.language.gnn import joined, new_gnn, restored, train_gnn
from dglmodels.language.models import GENERATOR, LanguageModel, frozen_model
from dglmodels.language.neighbours import Surroundings
from dglmodels.language.prompts import TITLE_TOKENS, asked, question
from dglmodels.language.tuned_encoder import TunedEncoder
from dglmodels.language.tuning import scored
from dglmodels.metrics import METRICS
from dglmodels.nn.graph import Graph
from dglmodels.spec.config import section
from dglmodels.spec.output import Output
from dglmodels.task import Task

_SHOWN_IN_A_RING = 4


def find_uncertainty(task: Task) -> Output:
    graph, labels, x = task.pack.graph, task.pack.labels, task.inputs["read_text"]["states"][None]
    trained = [train_gnn(task, graph, x) for _ in range(task.params["login.gnns"])]
    logits, metric = [gnn(graph, x) for gnn, _ in trained], METRICS[labels.metric]
    best = max(logits, key=lambda own: metric.sign * float(labels.val.score(metric, own)))
    tensors = {"variance": torch.cat(logits).var(0).sum(1), "predicted": best[0].argmax(1)}
    return joined({f"gnn{number}": history for number, (_, history) in enumerate(trained, 1)}).as_output(tensors)


def consult(task: Task) -> Output:
    (train, y), found, classes = task.train, task.inputs["uncertainty"], task.params["prompt.classes"]
    asked_about = found["variance"][train].argsort(descending=True, stable=True)[
        : ceil(task.params["login.share"] * len(y))
    ]
    nodes, known = train[asked_about], dict(zip(train.tolist(), y.tolist()))
    model, predicted = frozen_model(task, "generator", GENERATOR), found["predicted"].tolist()
    prompts = asked(model, [prompt(task, model, node, known, predicted) for node in nodes.tolist()])
    reasons = [""] * len(nodes)

    def of_batch(batch: list[int]) -> Tensor:
        reading = Reading(model, [prompts[number] for number in batch])
        answers = reading.rank(classes).argmax(1)
        written = reading.explain([classes[answer] for answer in answers.tolist()], task.params["generator.new_tokens"])
        for number, reason in zip(batch, written):
            reasons[number] = reason
        return answers

    is_right = model.in_batches(prompts, of_batch, is_writing=True) == y[asked_about]
    states = TunedEncoder(task, "tune_text")(
        [f"{why} {task.texts[node]}" for why, node in zip(reasons, nodes.tolist())]
    )
    tensors = {"right": nodes[is_right], "states": states[is_right], "wrong": nodes[~is_right]}
    return Output({"share_answered_right": float(is_right.float().mean())}, tensors)


def prompt(task: Task, model: LanguageModel, node: int, known: Mapping[int, int], predicted: Sequence[int]) -> str:
    classes, lines = task.params["prompt.classes"], [model.shortened(task.texts[node], task.params["generator.tokens"])]
    for other in Surroundings(task).within(node, hops=2, most=_SHOWN_IN_A_RING)[1:].tolist():
        label = f"known as {classes[known[other]]}" if other in known else f"predicted as {classes[predicted[other]]}"
        lines.append(f"Linked text, {label}: {model.shortened(task.texts[other], TITLE_TOKENS)}")
    lines.append(f"A graph network predicts {classes[predicted[node]]} for the first text.")
    return "\n".join(lines) + question(classes)


def train_last_gnn(task: Task) -> Output:
    graph, x = _revised(task)
    gnn, history = train_gnn(task, graph, x)
    return scored(task, gnn(graph, x)[0], gnn.weights()[0], history)


def new_node(task: Task) -> Output:
    graph, x = _revised(task)
    gnn, encoder = (
        restored(new_gnn(task, x.shape[2]), section(task.inputs["gnn"], "model")),
        TunedEncoder(task, "tune_text"),
    )

    def label(node: int) -> Tensor:
        x[0, node] = encoder([task.texts[node]])[0]
        return gnn.of_node(graph, x, node)

    return time_new_nodes(task, label)


def _revised(task: Task) -> tuple[Graph, Tensor]:
    """A right answer gives its node new features. A wrong one drops the node's edges to unlike neighbours."""
    found, x = task.inputs["consult"], task.inputs["read_text"]["states"]
    edges, wrong = task.pack.graph.adjacency.tocoo(), found["wrong"].cpu().numpy()
    is_dropped = np.isin(edges.row, wrong) | np.isin(edges.col, wrong)
    cosines = F.cosine_similarity(x[edges.row[is_dropped]], x[edges.col[is_dropped]])
    is_dropped[is_dropped.nonzero()] = (cosines < task.params["login.cosine"]).cpu().numpy()
    kept = sp.csr_array((edges.data[~is_dropped], (edges.row[~is_dropped], edges.col[~is_dropped])), shape=edges.shape)
    return Graph(kept, task.device), x.index_copy(0, found["right"], found["states"])[None]
