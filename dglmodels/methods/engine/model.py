from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from dglmodels.backbones.gcn.model import GCN
from dglmodels.backbones.layered import StackConfig
from dglmodels.kernels.sparse import Sparse
from dglmodels.language.subgraphs import Subgraphs
from dglmodels.nn.graph import Graph
from dglmodels.nn.layers import LayerNorm, Linear
from dglmodels.nn.runtime import Runtime

TEMPERATURE = 0.1


@dataclass(frozen=True)
class Batch:
    graph: Graph
    states: Tensor
    """Of the distinct real nodes, [n, levels, D]. Subgraphs overlap, so each node is projected once."""
    copies: Sparse
    """From those to the subgraphs' rows."""
    targets: Tensor
    means: Sparse
    """From the rows to their subgraphs."""

    @staticmethod
    def of(subgraphs: Subgraphs, states: Tensor) -> Batch:
        device, sizes, rows = states.device, subgraphs.sizes, len(subgraphs.nodes)
        distinct, places = np.unique(subgraphs.nodes, return_inverse=True)
        copies = sp.csr_array((np.ones(rows), places, np.arange(rows + 1)))
        means = sp.csr_array((np.repeat(1 / sizes, sizes), np.arange(rows), np.r_[0, sizes.cumsum()]))
        targets = torch.from_numpy(subgraphs.targets).to(device)
        graph = Graph(subgraphs.adjacency, device)
        return Batch(graph, states[torch.from_numpy(distinct)], Sparse(copies, device), targets, Sparse(means, device))


class SideNetwork(nn.Module):
    """h_0 = GNN_0(P_0 s_0), and h_l = GNN_l(a_l P_l s_l + (1 - a_l) h_{l-1}), with a_l = sigmoid(α_l / 0.1).

    The logits are a linear map of the target's last state, joined to its subgraph's mean.
    """

    def __init__(
        self,
        runtime: Runtime,
        levels: int,
        inputs: int,
        classes: int,
        *,
        projection: int,
        width: int,
        layers: int,
        dropout: float,
    ) -> None:
        super().__init__()
        k, stack = projection, StackConfig(width=width, layers=layers, dropout=dropout, input_dropout=0)
        self.projectors = nn.ModuleList(
            nn.Sequential(Linear(runtime, inputs, k), LayerNorm(runtime, k), nn.ReLU(), Linear(runtime, k, k))
            for _ in range(levels)
        )
        self.gnns = nn.ModuleList(GCN(runtime, k, k, stack=stack) for _ in range(levels))
        self.alphas = runtime.initializer.constant((levels,), 0)
        self.classifier = Linear(runtime, 2 * k, classes)

    def forward(self, batch: Batch) -> Tensor:
        """[targets, C]"""
        shares, h = (self.alphas[0] / TEMPERATURE).sigmoid(), None
        for level, (projector, gnn) in enumerate(zip(self.projectors, self.gnns)):
            projected = batch.copies.times(projector(batch.states[None, :, level]).float())
            h = gnn(batch.graph, projected if h is None else torch.lerp(h, projected, shares[level])).float()
        assert h is not None
        logits: Tensor = self.classifier(torch.cat([h[:, batch.targets], batch.means.times(h)], 2))
        return logits[0].float()
