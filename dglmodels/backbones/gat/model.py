from __future__ import annotations

import torch.nn.functional as F
from torch import Tensor, nn

from dglmodels.backbones.layered import Layered, StackConfig
from dglmodels.nn.block import Block
from dglmodels.nn.features import Features
from dglmodels.nn.layers import Linear, affine, plus_bias
from dglmodels.nn.runtime import Runtime

NEGATIVE_SLOPE = 0.2


class GatConv(nn.Module):
    """For each head, Σ_j α_ij W h_j over a node and its neighbours. The heads' outputs are concatenated.

    α_i is the softmax over j of e_ij = LeakyReLU(a_source · W h_j + a_target · W h_i). An edge's weight
    multiplies its exp(e_ij).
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
        e = F.leaky_relu(e, NEGATIVE_SLOPE)
        alpha = edges.softmax(e + edges.values.log() if block.is_weighted else e)  # [M heads, edges]
        by_head = edges.times(wh, alpha).unflatten(0, (-1, self.heads))  # [M, heads, targets, head width]
        return plus_bias(by_head.transpose(1, 2).flatten(2), self.bias)


class GAT(Layered):
    def __init__(self, runtime: Runtime, inputs: int, outputs: int, *, stack: StackConfig, heads: int) -> None:
        def convolution(inputs: int, outputs: int) -> GatConv:
            return GatConv(runtime, inputs, outputs, heads if outputs == stack.width else 1)

        super().__init__(runtime, inputs, outputs, stack, convolution)


MODEL = GAT
