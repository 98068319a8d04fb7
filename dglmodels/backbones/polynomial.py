"""Backbones of the form p(S) f(X), for a polynomial p and a perceptron f: APPNP, GPR-GNN and BernNet."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from dglmodels.backbones.mlp.model import MLP
from dglmodels.kernels.optimizer import Group, PerMember
from dglmodels.nn.features import Features
from dglmodels.nn.runtime import Runtime

TELEPORT = 0.1


def pagerank_weights(order: int) -> Tensor:
    """The coefficients [order + 1] of `order` rounds of Z <- (1 - α) S Z + α H from Z = H, where α is TELEPORT."""
    weights = TELEPORT * (1 - TELEPORT) ** torch.arange(order + 1.0)
    weights[-1] = (1 - TELEPORT) ** order
    return weights


class Filtered(MLP):
    """Σ_j c_j S^j f(X), by Horner's rule."""

    def __init__(
        self, runtime: Runtime, inputs: int, outputs: int, width: int, layers: int, dropout: PerMember, order: int
    ) -> None:
        super().__init__(runtime, inputs, outputs, width=width, layers=layers, dropout=dropout)
        self.hops = order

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


class LearntFilter(Filtered):
    """The filter's parameters have their own learning rate and weight decay."""

    def __init__(
        self,
        runtime: Runtime,
        inputs: int,
        outputs: int,
        *,
        width: int,
        layers: int,
        dropout: PerMember,
        order: int,
        filter_lr: PerMember,
        filter_weight_decay: PerMember,
    ) -> None:
        super().__init__(runtime, inputs, outputs, width, layers, dropout, order)
        self._filter_training = filter_lr, filter_weight_decay
        self.build_filter(order)

    def build_filter(self, order: int) -> None:
        raise NotImplementedError

    def optimizer_groups(self, lr: PerMember, weight_decay: PerMember) -> list[Group]:
        return [
            Group(self.layers.parameters(), lr, weight_decay),
            Group(self.parameters(recurse=False), *self._filter_training),
        ]
