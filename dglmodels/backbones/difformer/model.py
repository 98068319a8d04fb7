from __future__ import annotations

import torch
from torch import Tensor, nn

from dglmodels.backbones.base import Backbone
from dglmodels.kernels.dense import matmul
from dglmodels.kernels.optimizer import PerMember
from dglmodels.nn.features import Features
from dglmodels.nn.graph import Graph
from dglmodels.nn.layers import Dropout, LayerNorm, Linear, affine
from dglmodels.nn.runtime import Runtime


class Diffusion(nn.Module):
    """T_i = (Σ_j Z_j + Q_i Kᵀ Z) / (N + Q_i · Σ_j K_j), then LayerNorm((T + S Z) / 4 + Z / 2).

    Q and K are linear maps of Z [M, N, F], each divided by its Frobenius norm.
    """

    def __init__(self, runtime: Runtime, width: int) -> None:
        super().__init__()
        self.precision = runtime.precision
        self.query, self.key = Linear(runtime, width, width), Linear(runtime, width, width)
        self.norm = LayerNorm(runtime, width)

    def forward(self, graph: Graph, z: Tensor) -> Tensor:
        _, nodes, width = z.shape
        cast = z.to(self.precision.dtype)
        q, k = self.query(cast), self.key(cast)
        scale = 1 / (_frobenius(q) * _frobenius(k))  # applied to the small factors below
        keys_by_z = matmul(k.mT, cast).float()  # [M, F, F]
        key_sum = k.sum(1, dtype=torch.float32)[:, :, None]  # [M, F, 1]
        both = torch.cat([keys_by_z, key_sum], 2) * scale  # so that Q multiplies them in one product
        attended, weight = affine(q, both, None, cast.dtype).float().split([width, 1], 2)
        t = (z.sum(1, keepdim=True) + attended) / (nodes + weight)
        mixed = (t + graph.block.smooth(z)).add_(z, alpha=2).mul_(0.25)  # (T + S Z) / 4 + Z / 2, in place
        outputs: Tensor = self.norm(mixed)
        return outputs


def _frobenius(x: Tensor) -> Tensor:
    return x.square().sum((1, 2), keepdim=True, dtype=torch.float32).sqrt()


class DIFFormer(Backbone):
    def __init__(
        self, runtime: Runtime, inputs: int, outputs: int, *, width: int, layers: int, dropout: PerMember
    ) -> None:
        super().__init__(runtime, hops=None)
        self.first, self.norm = Linear(runtime, inputs, width), LayerNorm(runtime, width)
        self.layers = nn.ModuleList(Diffusion(runtime, width) for _ in range(layers))
        self.last = Linear(runtime, width, outputs)
        self.drop = Dropout(runtime, dropout)

    def encode(self, graph: Graph, x: Features) -> Tensor:
        z = self.drop(self.norm(self.first(x)).relu()).float()
        for layer in self.layers:
            z = self.drop(layer(graph, z)).float()
        outputs: Tensor = self.last(z)
        return outputs


MODEL = DIFFormer
