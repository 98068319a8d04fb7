"""Backbones of the form p(S) f(X), for a polynomial p of degree `order`: SGC, APPNP, GPR-GNN and BernNet."""

from __future__ import annotations

from math import comb
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dglmodels.backbones.base import Backbone, BackboneConfig
from dglmodels.backbones.mlp import MLP
from dglmodels.core.adam import Group
from dglmodels.core.features import Features
from dglmodels.core.layers import Linear

TELEPORT = 0.1


def pagerank_weights(order: int) -> Tensor:
    weights = TELEPORT * (1 - TELEPORT) ** torch.arange(order + 1.0)
    weights[-1] = (1 - TELEPORT) ** order
    return weights


class SGC(Backbone):
    """S^k X W + b (Wu et al., 2019)"""

    drops_inputs = False

    def build(self, config: BackboneConfig, inputs: int, outputs: int) -> None:
        self.hops = self.linear_hops = config.order
        self.linear = Linear(self.members, inputs, outputs, bias=False, xavier=True)
        self.bias = self.members.constant((1, outputs), 0)

    def encode(self, graph: Any, x: Features) -> Tensor:
        h: Tensor = self.linear(x).float()
        for block in graph.blocks(self.hops):
            h = block.smooth(h)
        return h + self.bias


class Filtered(MLP):
    """Σ_j c_j S^j f(X) by Horner's rule, where f is the perceptron."""

    def build(self, config: BackboneConfig, inputs: int, outputs: int) -> None:
        super().build(config, inputs, outputs)
        self.hops = config.order
        self.build_filter(config.order)

    def build_filter(self, order: int) -> None:
        raise NotImplementedError

    def coefficients(self) -> Tensor:
        """c, [M, order + 1]."""
        raise NotImplementedError

    def encode(self, graph: Any, x: Features) -> Tensor:
        h = super().encode(graph, x).float()
        *lower, highest = self.coefficients()[:, :, None, None].unbind(1)
        total = highest * h
        for coefficient, block in zip(reversed(lower), graph.blocks(self.hops)):
            total = block.smooth(total)
            total = torch.addcmul(total, coefficient, h[:, : total.shape[1]])
        return total

    def groups(self) -> list[Group]:
        rates, decays = [c.filter_lr for c in self.configs], [c.filter_weight_decay for c in self.configs]
        return [self.group(list(self.layers.parameters())), Group(self.parameters(recurse=False), rates, decays)]


class APPNP(Filtered):
    """Z <- 0.9 S Z + 0.1 f(X), `order` times from Z = f(X) (Gasteiger et al., 2019)"""

    def build_filter(self, order: int) -> None:
        self._weights = pagerank_weights(order)[None].to(self.members.device)

    def coefficients(self) -> Tensor:
        return self._weights


class GPRGNN(Filtered):
    """Σ_j g_j S^j f(X), with g learnt from the PageRank weights (Chien et al., 2021)"""

    def build_filter(self, order: int) -> None:
        self.gains = self.members.constant((order + 1,), pagerank_weights(order))

    def coefficients(self) -> Tensor:
        return self.gains


class BernNet(Filtered):
    """2^-k Σ_j binom(k, j) ReLU(θ_j) (I + S)^j (I - S)^(k - j) f(X) (He et al., 2021)

    Expanded in powers of S, this takes k products with S, where the sum as written takes k (k + 3) / 2.
    """

    def build_filter(self, order: int) -> None:
        plus, minus = np.polynomial.Polynomial([0.5, 0.5]), np.polynomial.Polynomial([0.5, -0.5])
        basis = np.stack([(comb(order, j) * plus**j * minus ** (order - j)).coef for j in range(order + 1)])
        self._basis = torch.tensor(basis, dtype=torch.float32, device=self.members.device)
        self.theta = self.members.constant((order + 1,), 1)

    def coefficients(self) -> Tensor:
        return (self.theta.relu()[:, :, None] * self._basis).sum(1)
