from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dglmodels.analyses.new_node import time_new_nodes
from dglmodels.classifier.model import Classifier
from dglmodels.language.answers import Reading
from dglmodels.language.gnn import joined, new_gnn, restored, train_gnn
from dglmodels.language.models import GENERATOR, frozen_model
from dglmodels.language.prompts import as_tensors, asked, question
from dglmodels.language.tuned_encoder import TunedEncoder
from dglmodels.language.tuning import scored
from dglmodels.methods.tape.model import RANK_WIDTH, OnRanks
from dglmodels.methods.tape.rankings import TOP, read_rankings
from dglmodels.nn.weights import with_prefix
from dglmodels.spec.config import section
from dglmodels.spec.output import Output
from dglmodels.task import Task


def answer(task: Task) -> Output:
    rankings, explanations = _ask(task, task.own_nodes(len(task.texts)).tolist(), _given_rankings(task))
    return Output(tensors={"rankings": rankings, **as_tensors(explanations)})


def train_gnns(task: Task) -> Output:
    graph, features = task.pack.graph, _features(task)
    gnns, histories = {}, {}
    for name, x in features.items():
        gnns[name], histories[name] = train_gnn(task, graph, x, _new_classifier(task, name, x))
    logits = torch.cat([gnns[name](graph, x) for name, x in features.items()]).mean(0)
    weights = {key: value for name, gnn in gnns.items() for key, value in with_prefix(name, gnn.weights()[0]).items()}
    return scored(task, logits, weights, joined(histories))


def new_node(task: Task) -> Output:
    graph, features, given = task.pack.graph, _features(task), _given_rankings(task)
    stored = section(task.inputs["gnns"], "model")
    gnns = {name: restored(_new_classifier(task, name, x), section(stored, name)) for name, x in features.items()}
    of_text, of_answers = TunedEncoder(task, "tune_text"), TunedEncoder(task, "tune_answers")

    def label(node: int) -> Tensor:
        rankings, explanations = _ask(task, [node], given)
        features["text"][0, node] = of_text([task.texts[node]])[0]
        features["answers"][0, node] = of_answers(explanations)[0]
        features["ranks"][0, node] = _one_hot(task, rankings)[0]
        return torch.stack([gnns[name].of_node(graph, x, node) for name, x in features.items()]).mean(0)

    return time_new_nodes(task, label)


def _new_classifier(task: Task, name: str, x: Tensor) -> Classifier:
    if name != "ranks":
        return new_gnn(task, x.shape[2])
    model = new_gnn(task, TOP * RANK_WIDTH)
    return Classifier(OnRanks(model.backbone, task.classes), model.head)


def _given_rankings(task: Task) -> np.ndarray | None:
    content = task.params["tape.rankings"]
    return None if content is None else read_rankings(content, len(task.texts), len(task.params["prompt.classes"]))


def _ask(task: Task, nodes: Sequence[int], given: np.ndarray | None) -> tuple[Tensor, list[str]]:
    """Rankings [n, TOP] of class numbers from 1, padded with 0, and the generator's reasons for each first choice."""
    model, params, classes = (
        frozen_model(task, "generator", GENERATOR),
        task.section("generator"),
        task.params["prompt.classes"],
    )
    prompts = asked(model, [model.shortened(task.texts[node], params["tokens"]) + question(classes) for node in nodes])
    explanations = [""] * len(nodes)

    def of_batch(batch: list[int]) -> Tensor:
        reading = Reading(model, [prompts[number] for number in batch])
        if given is None:
            ranked = reading.rank(classes).argsort(dim=1, descending=True, stable=True)[:, :TOP] + 1
            rankings = F.pad(ranked, (0, TOP - ranked.shape[1]))
        else:
            rankings = torch.from_numpy(given[[nodes[number] for number in batch]]).to(task.device)
        firsts = [classes[first - 1] if first else "None" for first in rankings[:, 0].tolist()]
        for number, explanation in zip(batch, reading.explain(firsts, params["new_tokens"])):
            explanations[number] = explanation
        return rankings

    return model.in_batches(prompts, of_batch, is_writing=True), explanations


def _features(task: Task) -> dict[str, Tensor]:
    """Each [1, N, F]."""
    return {
        "text": task.inputs["read_text"]["states"][None],
        "answers": task.inputs["read_answers"]["states"][None],
        "ranks": _one_hot(task, task.inputs["answers"]["rankings"])[None],
    }


def _one_hot(task: Task, rankings: Tensor) -> Tensor:
    return F.one_hot(rankings, task.classes + 1).flatten(1).float()
