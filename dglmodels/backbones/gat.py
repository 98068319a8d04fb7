"""GAT (Veličković et al., 2018)."""

from __future__ import annotations

import torch.nn.functional as F
from torch import Tensor, nn

from dglmodels.backbones.base import BackboneConfig, Layered
from dglmodels.core.features import Features
from dglmodels.core.graph import Block
from dglmodels.core.layers import Linear, affine, plus_bias
from dglmodels.core.members import Members


class GatConv(nn.Module):
    """Each head attends over a node and its neighbours; the heads' outputs are concatenated."""

    def __init__(self, members: Members, inputs: int, outputs: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.linear = Linear(members, inputs, outputs, bias=False, xavier=True)
        self.attention = members.uniform((heads, outputs // heads, 2), (6 / (outputs // heads + 1)) ** 0.5)
        self.bias = members.constant((1, outputs), 0)

    def forward(self, block: Block, h: Features) -> Tensor:
        edges = block.with_loops
        values = self.linear(h).unflatten(2, (self.heads, -1)).transpose(1, 2).flatten(0, 1)  # [M heads, N, F]
        as_source, as_target = affine(values, self.attention.flatten(0, 1), None, values.dtype).float().unbind(2)
        scores = as_source.index_select(1, edges.entry_columns) + as_target.index_select(1, edges.entry_rows)
        mixed = edges.times(values, edges.softmax(F.leaky_relu(scores, 0.2)))
        joined: Tensor = mixed.unflatten(0, (-1, self.heads)).transpose(1, 2).flatten(2)
        return plus_bias(joined, self.bias)


class GAT(Layered):
    def layer(self, config: BackboneConfig, inputs: int, outputs: int) -> nn.Module:
        if config.width % config.heads:
            raise ValueError(f"the width, {config.width}, must be a multiple of the heads, {config.heads}")
        return GatConv(self.members, inputs, outputs, config.heads if outputs == config.width else 1)
