from __future__ import annotations

from math import log

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dglmodels.nn.block import Block
from dglmodels.nn.graph import Neighborhood

WIDTH = 128
LABEL_SMOOTHING = 0.1


class Adapter(nn.Module):
    """Fuses a node's graph state g with some of the decoder's states s. It has no biases."""

    def __init__(self, inputs: int) -> None:
        super().__init__()

        def perceptron(first: int, hidden: int) -> nn.Sequential:
            return nn.Sequential(nn.Linear(first, hidden, bias=False), nn.SiLU(), nn.Linear(hidden, WIDTH, bias=False))

        self.before_hops = nn.Sequential(perceptron(inputs, 2 * WIDTH), nn.RMSNorm(WIDTH))
        self.between_hops = nn.Sequential(nn.Linear(WIDTH, WIDTH, bias=False), nn.SiLU())
        self.of_graph, self.of_state = nn.Linear(WIDTH, WIDTH, bias=False), nn.Linear(inputs, WIDTH, bias=False)
        self.fusion = perceptron(2 * WIDTH, 10 * WIDTH)

    def forward(self, field: Neighborhood, x: Tensor, states: Tensor) -> Tensor:
        """[n, k, WIDTH], from the features x of the field's nodes and its targets' states [n, k, D]."""
        first, second = field.blocks(2)
        g = _neighbour_mean(second, self.between_hops(_neighbour_mean(first, self.before_hops(x))))
        by_state = self.of_state(states)
        fused: Tensor = self.fusion(torch.cat([self.of_graph(g)[:, None].expand_as(by_state), by_state], 2))
        return fused


def _neighbour_mean(block: Block, h: Tensor) -> Tensor:
    """With self-loops."""
    return (block.with_loops.times(h[None]) / block.with_loops.times(h.new_ones(1, len(h), 1))).squeeze(0)


def next_token_losses(logits: Tensor, columns: Tensor, own_log_probabilities: Tensor) -> Tensor:
    """The smoothed cross-entropy [n] of the mean of the adapter's distribution, from logits [n, V], and the decoder's.

    `columns` [n, 1 + k] holds the true token and k random ones, which estimate the smoothing term's mean over all.
    """
    adapters = F.log_softmax(logits, 1).gather(1, columns)
    averaged = torch.logaddexp(adapters, own_log_probabilities) - log(2)
    return -(1 - LABEL_SMOOTHING) * averaged[:, 0] - LABEL_SMOOTHING * averaged[:, 1:].mean(1)
