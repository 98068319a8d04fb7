from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from dglmodels.backbones.base import Backbone
from dglmodels.kernels.optimizer import PerMember
from dglmodels.nn.features import Features
from dglmodels.nn.graph import Hop
from dglmodels.nn.layers import Dropout, Linear, layer_sizes
from dglmodels.nn.runtime import Runtime


class ChebConv(nn.Module):
    """Σ_{j<k} T_j(S) H W_j + b, where k is the order and T_j a Chebyshev polynomial.

    Clenshaw's recurrence B_j = H W_j + 2 S B_{j+1} - B_{j+2} applies S to outputs, and not to the wider inputs.
    Its last step, without the factor 2, gives the sum.
    """

    def __init__(self, runtime: Runtime, inputs: int, outputs: int, order: int) -> None:
        super().__init__()
        self.terms = nn.ModuleList(Linear(runtime, inputs, outputs, bias=j == 0, xavier=True) for j in range(order))

    def forward(self, blocks: Sequence[Hop], h: Features) -> Tensor:
        current: Tensor = self.terms[-1](h)
        previous = None
        for j, block in zip(reversed(range(len(blocks))), blocks):
            smoothed = block.smooth(current)
            rows = smoothed.shape[1]  # each hop needs fewer nodes than the one before
            term = self.terms[j](h[:, :rows] if isinstance(h, Tensor) else h)[:, :rows]
            following = term.add(smoothed, alpha=2 if j else 1)
            if previous is not None:
                following = following - previous[:, :rows]
            previous, current = current, following
        return current


class ChebNet(Backbone):
    def __init__(
        self, runtime: Runtime, inputs: int, outputs: int, *, width: int, layers: int, dropout: PerMember, order: int
    ) -> None:
        super().__init__(runtime, hops=layers * (order - 1))
        self._hops_in_a_layer = order - 1
        sizes = layer_sizes(inputs, width, outputs, layers)
        self.layers = nn.ModuleList(ChebConv(runtime, *size, order) for size in sizes)
        self.drop = Dropout(runtime, dropout)

    def encode(self, graph: Any, x: Features) -> Tensor:
        blocks, hops = graph.blocks(self.hops), self._hops_in_a_layer
        h: Tensor = self.layers[0](blocks[:hops], self.drop(x))
        for depth in range(1, len(self.layers)):
            h = self.layers[depth](blocks[depth * hops : (depth + 1) * hops], self.drop(h.relu()))
        return h


MODEL = ChebNet
