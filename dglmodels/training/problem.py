"""A graph with its features and labels on a device, and the parts of it that a loss or a score needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import scipy.sparse as sp
import torch

from dglmodels.kernels.padding import as_factor
from dglmodels.nn.block import Block
from dglmodels.nn.features import Features, SparseFeatures, feature_rows
from dglmodels.nn.graph import Graph, Presmoothed, Structure
from dglmodels.training.labels import LabelledRows, Labels

# How many dense multiply-adds take as long as one sparse one.
_SPARSE_COST_IN_CACHE, _SPARSE_COST_IN_MEMORY, _SPARSE_COST_ON_A_GPU = 4, 30, 200
_MOST_NODES_IN_CACHE = 20_000
_MOST_DENSE_VALUES = 1 << 27


@dataclass(frozen=True)
class View:
    """A model's inputs, and the rows of its output that count."""

    graph: Structure
    x: Features
    labelled: LabelledRows

    def precomputed(self, hops: int, linear_hops: int, dtype: torch.dtype) -> View:
        """A view on which a model without dropout gives the same outputs sooner.

        Its first `linear_hops` are applied to the features once, and dense features are cast once.
        """
        blocks, x = self.graph.blocks(hops), self.x
        if isinstance(x, SparseFeatures):
            steps = [block.normalized.matrix for block in blocks[:linear_hops] if isinstance(block, Block)]
            if not _is_faster_when_dense(x, steps):
                return self
            matrix = x.matrix.matrix
            for step in steps:
                matrix = step @ matrix
            x = torch.from_numpy(matrix.toarray())[None].to(x.matrix.device)
        else:
            for block in blocks[:linear_hops]:
                x = block.smooth(x)
        graph = Presmoothed(blocks[linear_hops:]) if linear_hops else self.graph
        return View(graph, as_factor(x, dtype), self.labelled)


def _is_faster_when_dense(x: SparseFeatures, steps: Sequence[sp.csr_array]) -> bool:
    factors = [x.matrix.matrix, *steps]
    dense_values: int = factors[-1].shape[0] * x.shape[2]
    if x.matrix.device.type == "cpu":
        step_cost = _SPARSE_COST_IN_CACHE if x.shape[1] <= _MOST_NODES_IN_CACHE else _SPARSE_COST_IN_MEMORY
        sparse_cost: int = _SPARSE_COST_IN_CACHE * factors[0].nnz + step_cost * sum(step.nnz for step in steps)
    else:
        sparse_cost = _SPARSE_COST_ON_A_GPU * sum(factor.nnz for factor in factors)
    return dense_values <= min(sparse_cost, _MOST_DENSE_VALUES)


@dataclass(frozen=True)
class Problem:
    graph: Graph
    x: Features
    labels: Labels

    @property
    def inputs(self) -> int:
        """The width of a model's input."""
        return self.x.shape[2]

    @property
    def outputs(self) -> int:
        return self.labels.learning_task.outputs

    def training(self, hops: int | None) -> View:
        # Dropout masks go by position, so a field that depended on the other members' splits would change them.
        return self.view(self.labels.train, hops if self.labels.fixed else None)

    def validation(self, hops: int | None) -> View:
        return self.view(self.labels.val, hops)

    def view(self, labelled: LabelledRows, hops: int | None) -> View:
        """Only the receptive field of the labelled nodes; with `hops` None, the whole graph."""
        if hops is None:
            return View(self.graph, self.x, labelled)
        nodes, rows = torch.unique(labelled.rows, return_inverse=True)
        field = self.graph.around(nodes.cpu().numpy(), hops)
        return View(field, feature_rows(self.x, field.nodes), replace(labelled, rows=rows))
