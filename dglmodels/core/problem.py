"""A node classification problem on a device, and the parts of it that a loss or a score needs."""

from __future__ import annotations

from dataclasses import dataclass

import torch

from dglmodels.core.features import Features, SparseFeatures, feature_rows
from dglmodels.core.graph import Block, Graph, Presmoothed, Structure
from dglmodels.core.labels import Labels, Targets
from dglmodels.core.padding import as_factor

# How many dense multiply-adds take as long as one sparse one.
_SPARSE_COST_ON_A_CPU, _SPARSE_COST_ON_A_GPU = 4, 200
_MOST_DENSE_VALUES = 1 << 27


@dataclass(frozen=True)
class View:
    """A model's inputs, and the rows of its output that count."""

    graph: Structure
    x: Features
    targets: Targets

    def precomputed(self, hops: int, first: int, dtype: torch.dtype) -> View:
        """For inputs that no dropout touches: the `first` hops are applied once, and dense features are cast once."""
        blocks, x = self.graph.blocks(hops), self.x
        if isinstance(x, SparseFeatures):
            steps = [block.normalized.matrix for block in blocks[:first] if isinstance(block, Block)]
            matrix, device = x.matrix.matrix, x.matrix.device
            values = [matrix, *steps][-1].shape[0] * matrix.shape[1]
            entries = sum(each.nnz for each in [matrix, *steps])
            sparse_cost = _SPARSE_COST_ON_A_CPU if device.type == "cpu" else _SPARSE_COST_ON_A_GPU
            if values > min(sparse_cost * entries, _MOST_DENSE_VALUES):
                return self
            for step in steps:
                matrix = step @ matrix
            x = torch.from_numpy(matrix.toarray())[None].to(device)
        else:
            for block in blocks[:first]:
                x = block.smooth(x)
        return View(Presmoothed(blocks[first:]) if first else self.graph, as_factor(x, dtype), self.targets)


@dataclass(frozen=True)
class Problem:
    graph: Graph
    x: Features
    labels: Labels

    def training(self, hops: int | None) -> View:
        # Dropout masks go by position, so a field that depended on the other members' splits would change them.
        return self._view(self.labels.train, hops if self.labels.fixed else None)

    def validation(self, hops: int | None) -> View:
        return self._view(self.labels.val, hops)

    def _view(self, targets: Targets, hops: int | None) -> View:
        """Only the targets' receptive field; with `hops` None, the whole graph."""
        if hops is None:
            return View(self.graph, self.x, targets)
        outputs, rows = torch.unique(targets.rows, return_inverse=True)
        field = self.graph.around(outputs.cpu().numpy(), hops)
        return View(field, feature_rows(self.x, field.nodes), Targets(rows, targets.classes))
