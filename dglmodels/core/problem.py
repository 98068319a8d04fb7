"""A node classification problem on a device, and the parts of it that a loss or a score needs."""

from __future__ import annotations

from dataclasses import dataclass

import torch

from dglmodels.core.features import Features, feature_rows
from dglmodels.core.graph import Graph, Structure
from dglmodels.core.labels import Labels, Targets


@dataclass(frozen=True)
class View:
    """A model's inputs, and the rows of its output that count."""

    graph: Structure
    x: Features
    targets: Targets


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
