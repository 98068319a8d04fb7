from __future__ import annotations

import torch.nn.functional as F
from torch import Tensor, nn

from dglmodels.backbones.base import Layered
from dglmodels.kernels.adam import PerMember
from dglmodels.nn.features import Features
from dglmodels.nn.graph import Block
from dglmodels.nn.layers import Linear, affine, layer_sizes, plus_bias
from dglmodels.nn.runtime import Runtime

NEGATIVE_SLOPE = 0.2


class GatConv(nn.Module):
    """For each head, Σ_j α_ij W h_j over a node and its neighbours. The heads' outputs are concatenated.

    α_i is the softmax over j of e_ij = LeakyReLU(a_source · W h_j + a_target · W h_i).
    """

    def __init__(self, runtime: Runtime, inputs: int, outputs: int, heads: int) -> None:
        super().__init__()
        self.heads, head_width = heads, outputs // heads
        self.linear = Linear(runtime, inputs, outputs, bias=False, xavier=True)
        self.attention = runtime.initializer.uniform((heads, head_width, 2), (6 / (head_width + 1)) ** 0.5)
        """a_source and a_target, along the last axis."""
        self.bias = runtime.initializer.constant((1, outputs), 0)

    def forward(self, block: Block, h: Features) -> Tensor:
        edges = block.with_loops
        wh = self.linear(h).unflatten(2, (self.heads, -1)).transpose(1, 2).flatten(0, 1)  # [M heads, N, head width]
        as_source, as_target = affine(wh, self.attention.flatten(0, 1), None, wh.dtype).float().unbind(2)
        e = as_source.index_select(1, edges.entry_columns) + as_target.index_select(1, edges.entry_rows)
        alpha = edges.softmax(F.leaky_relu(e, NEGATIVE_SLOPE))  # [M heads, edges]
        by_head = edges.times(wh, alpha).unflatten(0, (-1, self.heads))  # [M, heads, targets, head width]
        return plus_bias(by_head.transpose(1, 2).flatten(2), self.bias)


class GAT(Layered):
    def __init__(
        self, runtime: Runtime, inputs: int, outputs: int, *, width: int, layers: int, dropout: PerMember, heads: int
    ) -> None:
        convolutions = [
            GatConv(runtime, layer_inputs, layer_outputs, heads if layer_outputs == width else 1)
            for layer_inputs, layer_outputs in layer_sizes(inputs, width, outputs, layers)
        ]
        super().__init__(runtime, convolutions, dropout)


MODEL = GAT
