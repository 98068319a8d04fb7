from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from math import ceil

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dglmodels.analyses.new_node import time_new_nodes
from dglmodels.language.models import MASKED, Tokens, at_precision, own_model
from dglmodels.language.neighbours import Surroundings, visible_nodes
from dglmodels.language.tuning import Tuning, on_validation, tune
from dglmodels.methods.patton.model import GraphFormer
from dglmodels.nn.weights import Weights, with_prefix
from dglmodels.spec.config import section
from dglmodels.spec.output import Output
from dglmodels.task import Task

NEIGHBOURS = 5
MASKED_SHARE = 0.15
_NODES_AT_ONCE = 32


class Patton:
    """The encoder with a task's graph and texts, as an earlier stage has left it."""

    def __init__(self, task: Task, earlier: Weights | None) -> None:
        self._task, self.surroundings = task, Surroundings(task)
        self.model = own_model(task, "encoder", MASKED)
        self._pretrained, self.former = self.model.weights(), GraphFormer(self.model)
        self._tokens = cache(lambda node: self.model.tokens([task.texts[node]], task.params["encoder.tokens"])[0])
        if earlier:
            self.model.add(section(earlier, "changes"))
            self.former.attention.load_state_dict(section(earlier, "attention"))

    def group(self, node: int, without: int = -1) -> list[Tokens]:
        (ring,) = self.surroundings.rings(node, 1, NEIGHBOURS + 1)
        return [self._tokens(other) for other in [node, *ring[ring != without][:NEIGHBOURS].tolist()]]

    def states(self, nodes: np.ndarray) -> Tensor:
        pieces = np.array_split(nodes, ceil(len(nodes) / _NODES_AT_ONCE))
        with at_precision(self._task):
            return torch.cat([self.former([self.group(node) for node in piece.tolist()]) for piece in pieces])

    def tensors(self) -> dict[str, Tensor]:
        changes = with_prefix("changes", self.model.changes_since(self._pretrained))
        return changes | with_prefix("attention", self.former.attention.state_dict())


def pretrain(task: Task) -> Output:
    """A node picks its partner among the batch's, and both predict their masked tokens."""
    patton, nodes = Patton(task, None), visible_nodes(task)
    nodes = nodes[np.diff(patton.surroundings.adjacency.indptr)[nodes] > 0]
    if not len(nodes):
        return Output(tensors=patton.tensors())
    nodes = np.resize(np.random.default_rng(0).permutation(nodes), task.params["pretrain.pairs"] or len(nodes))

    def loss_of(batch: np.ndarray) -> Tensor:
        pairs = [(node, int(np.random.choice(patton.surroundings.neighbours(node)))) for node in nodes[batch].tolist()]
        groups = [patton.group(a, without=b) for a, b in pairs] + [patton.group(b, without=a) for a, b in pairs]
        masked = _mask_tokens(groups, patton.model.tokenizer.mask_token_id, patton.model.tokenizer.all_special_ids)
        rows, places, tokens = torch.tensor(masked, dtype=torch.long, device=task.device).view(-1, 3).T
        with at_precision(task):
            states, logits = patton.former.with_masked_tokens(groups, (rows, places))
        first, second = states.chunk(2)
        of_links = F.cross_entropy(first @ second.T, torch.arange(len(pairs), device=task.device))
        return of_links + F.cross_entropy(logits, tokens, reduction="sum") / max(len(tokens), 1)

    history = tune(task, patton.former.requires_grad_(), loss_of, len(nodes), Tuning.of(task, "pretrain"))
    return history.as_output(patton.tensors())


def fine_tune(task: Task) -> Output:
    patton, (train, y) = Patton(task, task.inputs["pretrain"]), task.train
    head, train_nodes = nn.Linear(patton.model.width, task.classes).to(task.device), train.cpu().numpy()

    def loss_of(batch: np.ndarray) -> Tensor:
        return F.cross_entropy(head(patton.states(train_nodes[batch])), y[batch])

    both, selection = (
        nn.ModuleList([patton.former.requires_grad_(), head]),
        on_validation(task, lambda nodes: head(patton.states(nodes))),
    )
    history = tune(task, both, loss_of, len(y), Tuning.of(task, "classify"), selection)
    return history.as_output(patton.tensors() | with_prefix("head", head.state_dict()))


def predict(task: Task) -> Output:
    return Output(
        tensors={"logits": _logits(task, Patton(task, task.inputs["classify"]), task.own_nodes(len(task.texts)))}
    )


def new_node(task: Task) -> Output:
    patton = Patton(task, task.inputs["classify"])
    return time_new_nodes(task, lambda node: _logits(task, patton, np.array([node]))[0])


@torch.no_grad()
def _logits(task: Task, patton: Patton, nodes: np.ndarray) -> Tensor:
    return F.linear(patton.states(nodes), task.inputs["classify"]["head.weight"], task.inputs["classify"]["head.bias"])


def _mask_tokens(groups: Sequence[list[Tokens]], mask: int, special: Sequence[int]) -> list[tuple[int, int, int]]:
    """Replaces each group's first text by a masked copy. Returns each masked token's group, place and id."""
    masked = []
    for row, group in enumerate(groups):
        tokens = group[0] = list(group[0])
        for place in np.flatnonzero(np.random.random(len(tokens)) < MASKED_SHARE).tolist():
            if tokens[place] not in special:
                masked.append((row, place, tokens[place]))
                tokens[place] = mask
    return masked
