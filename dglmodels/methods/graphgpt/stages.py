"""Only the projector trains, and only on the answers' tokens."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from dglmodels.analyses.new_node import time_new_nodes
from dglmodels.language.answers import Reading, answer_loss, answer_tokens
from dglmodels.language.models import DECODER, Tokens, frozen_model
from dglmodels.language.neighbours import Surroundings, visible_nodes
from dglmodels.language.prompts import TITLE_TOKENS, question
from dglmodels.language.tuning import Tuning, tune
from dglmodels.nn.features import feature_rows, to_dense
from dglmodels.spec.output import Output
from dglmodels.task import Task

GRAPH_TOKENS = 5


class GraphDecoder:
    """With the projector of the latest stage that has trained one."""

    def __init__(self, task: Task) -> None:
        self._task, self.surroundings = task, Surroundings(task)
        self.model = frozen_model(task, "decoder", DECODER)
        self._vectors = task.inputs["grounding"]["vectors"][None] if "grounding" in task.inputs else task.pack.x
        task.pack.members.seed_globally("weights")
        self.projector = nn.Linear(self._vectors.shape[2], self.model.width).to(task.device)
        if trained := task.inputs.get("projector") or task.inputs.get("matching"):
            self.projector.load_state_dict(trained)

    def near(self, node: int, hops: int) -> np.ndarray:
        """The node and four near it. Where there are fewer, they repeat."""
        return np.resize(self.surroundings.within(node, hops, GRAPH_TOKENS - 1)[:GRAPH_TOKENS], GRAPH_TOKENS)

    def graph_tokens(self, groups: Sequence[np.ndarray]) -> Tensor:
        """[B, GRAPH_TOKENS, D]"""
        tokens: Tensor = self.projector(to_dense(feature_rows(self._vectors, np.concatenate(groups)))[0])
        return tokens.view(len(groups), GRAPH_TOKENS, -1)

    def prompts(self, nodes: Sequence[int]) -> list[Tokens]:
        params, texts = self._task.params, self._task.texts
        asking = question(params["prompt.classes"])
        return self.model.tokens(
            [self.model.shortened(texts[node], params["decoder.tokens"]) + asking for node in nodes]
        )

    def rank(self, nodes: Sequence[int]) -> Tensor:
        """[n, C]"""
        prompts = self.prompts(nodes)

        def of_batch(batch: list[int]) -> Tensor:
            prefix = self.graph_tokens([self.near(nodes[number], hops=1) for number in batch])
            return Reading(self.model, [prompts[number] for number in batch], prefix).rank(
                self._task.params["prompt.classes"]
            )

        return self.model.in_batches(prompts, of_batch)


def match_titles(task: Task) -> Output:
    """The second stage: the decoder lists shuffled titles in the order of their graph tokens."""
    decoder, nodes = GraphDecoder(task), visible_nodes(task)
    model = decoder.model

    def loss_of(batch: np.ndarray) -> Tensor:
        groups = [decoder.near(node, hops=2) for node in nodes[batch].tolist()]
        titles = [[model.shortened(task.texts[node], TITLE_TOKENS) for node in group] for group in groups]
        shuffled = ["; ".join(own[place] for place in torch.randperm(GRAPH_TOKENS).tolist()) for own in titles]
        prompts = model.tokens([f"Titles: {listed}\nIn the order of the graph tokens:" for listed in shuffled])
        answers = answer_tokens(model, ["; ".join(own) for own in titles])
        return answer_loss(model, prompts, answers, decoder.graph_tokens(groups))

    history = tune(task, decoder.projector, loss_of, len(nodes), Tuning.of(task, "matching"))
    return history.as_output(decoder.projector.state_dict())


def train_projector(task: Task) -> Output:
    decoder, nodes, y = GraphDecoder(task), task.train[0].tolist(), task.train[1].tolist()
    prompts, names = decoder.prompts(nodes), answer_tokens(decoder.model, task.params["prompt.classes"])

    def loss_of(batch: np.ndarray) -> Tensor:
        prefix = decoder.graph_tokens([decoder.near(nodes[number], hops=1) for number in batch])
        return answer_loss(
            decoder.model, [prompts[number] for number in batch], [names[y[number]] for number in batch], prefix
        )

    history = tune(task, decoder.projector, loss_of, len(nodes), Tuning.of(task, "projector"))
    return history.as_output(decoder.projector.state_dict())


def rank_classes(task: Task) -> Output:
    return Output(tensors={"logits": GraphDecoder(task).rank(task.own_nodes(len(task.texts)).tolist())})


def new_node(task: Task) -> Output:
    decoder = GraphDecoder(task)
    return time_new_nodes(task, lambda node: decoder.rank([node])[0])
