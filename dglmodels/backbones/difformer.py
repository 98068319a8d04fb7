"""DIFFormer-s (Wu et al., 2023): linear attention over all nodes beside a graph convolution."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from dglmodels.backbones.base import Backbone, BackboneConfig
from dglmodels.core.dense import matmul
from dglmodels.core.features import Features
from dglmodels.core.graph import Graph
from dglmodels.core.layers import LayerNorm, Linear, affine
from dglmodels.core.members import Members


class Diffusion(nn.Module):
    """T_i = (Σ_j Z_j + Q_i Kᵀ Z) / (N + Q_i · Σ_j K_j), then LayerNorm((T + Â Z) / 4 + Z / 2)."""

    def __init__(self, members: Members, width: int) -> None:
        super().__init__()
        self.members = members
        self.query, self.key = Linear(members, width, width), Linear(members, width, width)
        self.norm = LayerNorm(members, width)

    def forward(self, graph: Graph, z: Tensor) -> Tensor:
        low = z.to(self.members.dtype)
        query, key = self.query(low), self.key(low)
        # Q and K are divided by their Frobenius norms; that is done on the small factors.
        scale = 1 / (_frobenius(query) * _frobenius(key))
        summary = torch.cat([matmul(key.mT, low).float(), key.sum(1, dtype=torch.float32)[:, :, None]], 2) * scale
        attended, weight = affine(query, summary, None, low.dtype).float().split([z.shape[2], 1], 2)
        mixed = (z.sum(1, keepdim=True) + attended) / (z.shape[1] + weight)
        outputs: Tensor = self.norm((mixed + graph.block.smooth(z)).add_(z, alpha=2).mul_(0.25))
        return outputs


def _frobenius(x: Tensor) -> Tensor:
    return x.square().sum((1, 2), keepdim=True, dtype=torch.float32).sqrt()


class DIFFormer(Backbone):
    def build(self, config: BackboneConfig, inputs: int, outputs: int) -> None:
        self.first, self.norm = Linear(self.members, inputs, config.width), LayerNorm(self.members, config.width)
        self.layers = nn.ModuleList(Diffusion(self.members, config.width) for _ in range(config.layers))
        self.last = Linear(self.members, config.width, outputs)

    def encode(self, graph: Graph, x: Features) -> Tensor:
        z = self.drop(self.norm(self.first(x)).relu()).float()
        for layer in self.layers:
            z = self.drop(layer(graph, z)).float()
        outputs: Tensor = self.last(z)
        return outputs
