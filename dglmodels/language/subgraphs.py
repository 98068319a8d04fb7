"""Training a model that reads one subgraph for each target node."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from math import ceil

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from dglmodels.language.tuning import Tuning, on_validation, scored, tune
from dglmodels.spec.output import Output
from dglmodels.task import Task

_TARGETS_AT_ONCE = 256


@dataclass(frozen=True)
class Subgraphs:
    """Several, side by side as one graph."""

    nodes: np.ndarray
    """Their nodes' numbers in the real graph."""
    adjacency: sp.csr_array
    sizes: np.ndarray

    @property
    def targets(self) -> np.ndarray:
        """Each one's first row."""
        starts: np.ndarray = self.sizes.cumsum() - self.sizes
        return starts

    @staticmethod
    def induced(adjacency: sp.csr_array, node_sets: list[np.ndarray]) -> Subgraphs:
        nodes, sizes = np.concatenate(node_sets), np.array([len(each) for each in node_sets])
        # A row is found by its subgraph and its real node, so that one search places every edge's source.
        names = np.repeat(np.arange(len(sizes)), sizes) * adjacency.shape[0] + nodes
        edges, order = adjacency[nodes].tocoo(), np.argsort(names)
        wanted = names[edges.row] - nodes[edges.row] + edges.col
        sources = order[np.searchsorted(names[order], wanted).clip(max=len(names) - 1)]
        is_inside = names[sources] == wanted
        entries = edges.data[is_inside], (edges.row[is_inside], sources[is_inside])
        return Subgraphs(nodes, sp.csr_array(entries, shape=(len(nodes), len(nodes))), sizes)


def train_on_subgraphs[Batch](
    task: Task,
    section: str,
    model: nn.Module,
    nodes_of: Callable[[int], np.ndarray],
    prepare: Callable[[Subgraphs], Batch],
    logits_of: Callable[[Batch], Tensor],
    loss: Callable[[Tensor, Tensor], Tensor],
) -> Output:
    """`nodes_of` gives a target's subgraph, itself first. `prepare` does what needs no weights, for reuse."""
    adjacency, (train, y) = task.pack.graph.adjacency, task.train
    train_nodes, nodes_of = train.cpu().numpy(), cache(nodes_of)

    def batch_of(targets: tuple[int, ...]) -> Batch:
        return prepare(Subgraphs.induced(adjacency, [nodes_of(target) for target in targets]))

    def in_pieces(targets: np.ndarray, make: Callable[[tuple[int, ...]], Batch]) -> Tensor:
        pieces = np.array_split(targets, ceil(len(targets) / _TARGETS_AT_ONCE))
        return torch.cat([logits_of(make(tuple(piece.tolist()))) for piece in pieces])

    training_batch, validation_batch = lru_cache(1)(batch_of), cache(batch_of)

    def loss_of(batch: np.ndarray) -> Tensor:
        batch = np.sort(batch)  # so that a full batch is the same in every epoch
        return loss(logits_of(training_batch(tuple(train_nodes[batch].tolist()))), y[batch])

    selection = on_validation(
        task, lambda nodes: in_pieces(nodes, validation_batch), task.params[f"{section}.patience"]
    )
    history = tune(task, model, loss_of, len(train), Tuning.of(task, section), selection)
    with torch.no_grad():
        return scored(task, in_pieces(np.arange(task.pack.graph.nodes), batch_of), model.state_dict(), history)
