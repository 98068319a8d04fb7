from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from dglmodels.kernels.sparse import Sparse
from dglmodels.language.subgraphs import Subgraphs

TASK = "prompt node. node classification on the text's category"
EDGE_TYPES = (
    "feature edge. the two texts are linked",
    "prompt edge. from the target to the task",
    "prompt edge. from the task to the target",
    "prompt edge. from the task to a class",
    "prompt edge. from a class to the task",
)


def sentences(classes: list[str]) -> list[str]:
    """The edge types', the task's, and each class's."""
    return [*EDGE_TYPES, TASK, *(f"prompt node. category: {name}" for name in classes)]


@dataclass(frozen=True)
class Relation:
    """The edges of one type, among only the rows that have any."""

    sources: Tensor
    targets: Tensor
    mean: Sparse

    @staticmethod
    def of(sources: np.ndarray, targets: np.ndarray, device: torch.device) -> Relation:
        (senders, columns), (receivers, rows) = (np.unique(side, return_inverse=True) for side in (sources, targets))
        mean = sp.csr_array((1 / np.bincount(rows)[rows], (rows, columns)), shape=(len(receivers), len(senders)))
        return Relation(
            torch.from_numpy(senders).to(device), torch.from_numpy(receivers).to(device), Sparse(mean, device)
        )


@dataclass(frozen=True)
class PromptGraphs:
    """Their rows are the subgraphs' nodes, then a task node for each, then each one's class nodes."""

    embeddings: Tensor
    """Of the distinct real nodes."""
    places: Tensor
    """Each row's among the task's sentence, the classes' and those embeddings."""
    relations: dict[int, Relation]
    count: int

    @staticmethod
    def of(subgraphs: Subgraphs, embeddings: Tensor, classes: int) -> PromptGraphs:
        device, count, own = embeddings.device, len(subgraphs.sizes), subgraphs.adjacency.tocoo()
        distinct, places = np.unique(subgraphs.nodes, return_inverse=True)
        tasks = len(places) + np.arange(count)
        class_nodes, their_tasks = len(places) + count + np.arange(count * classes), np.repeat(tasks, classes)
        edges = [
            (own.col, own.row),
            (subgraphs.targets, tasks),
            (tasks, subgraphs.targets),
            (their_tasks, class_nodes),
            (class_nodes, their_tasks),
        ]
        relations = {kind: Relation.of(*ends, device) for kind, ends in enumerate(edges) if len(ends[0])}
        places = np.r_[1 + classes + places, np.zeros(count, int), np.tile(1 + np.arange(classes), count)]
        return PromptGraphs(
            embeddings[torch.from_numpy(distinct)], torch.from_numpy(places).to(device), relations, count
        )


class RelationalLayer(nn.Module):
    """h_i W_0 + Σ_r mean_j ReLU(h_j + e_r) W_r + b"""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.own = nn.Linear(width, width)
        self.by_type = nn.ModuleList(nn.Linear(width, width, bias=False) for _ in EDGE_TYPES)

    def forward(self, h: Tensor, edge_types: Tensor, relations: dict[int, Relation]) -> Tensor:
        total: Tensor = self.own(h)
        for kind, relation in relations.items():
            messages = (h.index_select(0, relation.sources) + edge_types[kind]).relu_()
            total.index_add_(0, relation.targets, self.by_type[kind](relation.mean.times(messages[None]).squeeze(0)))
        return total


class PromptGnn(nn.Module):
    """`embedded` [5 + 1 + C, D] holds the `sentences`."""

    def __init__(self, embedded: Tensor, *, width: int, layers: int) -> None:
        super().__init__()
        self.embedded = nn.Buffer(embedded)
        self.projection = nn.Linear(embedded.shape[1], width)
        self.layers = nn.ModuleList(RelationalLayer(width) for _ in range(layers))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in range(layers - 1))
        self.scorer = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, 1)
        )

    def forward(self, graphs: PromptGraphs) -> Tensor:
        """A score for each class, [targets, C]."""
        projected = self.projection(torch.cat([self.embedded, graphs.embeddings]))
        edge_types, h = projected[: len(EDGE_TYPES)], projected[len(EDGE_TYPES) :].index_select(0, graphs.places)
        for depth, layer in enumerate(self.layers):
            h = layer(self.norms[depth - 1](h).relu_() if depth else h, edge_types, graphs.relations)
        classes = len(self.embedded) - len(EDGE_TYPES) - 1
        scores: Tensor = self.scorer(h[-graphs.count * classes :])
        return scores.view(graphs.count, classes)
