"""Backbones that stack layers of one hop each: GCN, GraphSAGE, GAT and GIN."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from dglmodels.backbones.base import Backbone
from dglmodels.kernels.optimizer import PerMember
from dglmodels.nn.block import Block
from dglmodels.nn.features import Features
from dglmodels.nn.layers import BatchNorm, Dropout, LayerNorm, Linear, layer_sizes, plus_linear_of_targets
from dglmodels.nn.runtime import Runtime


@dataclass(frozen=True, kw_only=True)
class StackConfig:
    """The switches are those of Luo et al. (2024). An evaluator has none, and gets None."""

    width: int
    layers: int
    dropout: PerMember
    residual: bool | None = None
    norm: str | None = None
    input_linear: bool | None = None
    input_dropout: PerMember | None = None
    jumping_knowledge: bool | None = None
    two_way: bool = False
    """Whether the graph keeps its in- and out-neighbours apart."""


class Layer(nn.Module):
    """One hop, built as `(runtime, inputs, outputs, ...)`.

    `forward(block, h)` maps h [M or 1, sources, inputs] to a new tensor [M, targets, outputs].
    """


class Layered(Backbone):
    """Each layer computes norm(conv(H) + H R), with ReLU and dropout between the layers.

    R is a learnt linear map, or absent. With jumping knowledge the output is the sum of all layers after their ReLU.
    """

    first_hop_is_linear = False
    """Whether the convolution is S H W + b."""

    def __init__(
        self,
        runtime: Runtime,
        inputs: int,
        outputs: int,
        stack: StackConfig,
        convolution: Callable[[int, int], nn.Module],
    ) -> None:
        super().__init__(runtime, hops=stack.layers)
        self.input_linear = Linear(runtime, inputs, stack.width) if stack.input_linear else None
        sizes = layer_sizes(stack.width if stack.input_linear else inputs, stack.width, outputs, stack.layers)
        if stack.two_way:
            self.layers = nn.ModuleList(BothWays(convolution(*size), convolution(*size)) for size in sizes)
        else:
            self.layers = nn.ModuleList(convolution(*size) for size in sizes)
        self.residuals = nn.ModuleList(Linear(runtime, *size, bias=False) for size in sizes if stack.residual)
        norm = {"layer": LayerNorm, "batch": BatchNorm}.get(stack.norm or "none")
        self.norms = nn.ModuleList(norm(runtime, width) for _, width in sizes if norm)
        self.drop = Dropout(runtime, stack.dropout)
        rates = zip(runtime.members.each(stack.input_dropout), runtime.members.each(stack.dropout))  # type: ignore[arg-type]
        self.input_drop = Dropout(runtime, tuple(hidden if own is None else own for own, hidden in rates))
        self._sums_layers = stack.jumping_knowledge

        self.drops_inputs = stack.input_dropout != 0
        self.trains_on_whole_graph = stack.norm == "batch"
        if self.first_hop_is_linear and not (stack.residual or stack.input_linear or stack.two_way):
            self.linear_hops = 1

    def encode(self, graph: Any, x: Features) -> Tensor:
        h: Any = self.input_drop(x)
        if self.input_linear:
            h = self.drop(self.input_linear(h))
        earlier_layers = []
        for depth, block in enumerate(graph.blocks(len(self.layers))):
            if depth:
                if self._sums_layers:
                    earlier_layers.append(h.relu())
                h = self.drop(h).relu_()  # the two commute, and this order keeps one tensor less for the gradient
            h = self._layer(depth, block, h)
        outputs: Tensor = h
        if self._sums_layers:
            outputs = outputs.relu()
            for earlier in earlier_layers:
                outputs = outputs + earlier[:, : outputs.shape[1]]
        return outputs

    def _layer(self, depth: int, block: Block, h: Features) -> Tensor:
        outputs: Tensor = self.layers[depth](block, h)
        if self.residuals:
            residual: Any = self.residuals[depth]
            outputs = plus_linear_of_targets(outputs, h, residual)
        if self.norms:
            outputs = self.norms[depth](outputs)
        return outputs


class BothWays(nn.Module):
    """One convolution over the in-neighbours, plus another over the out-neighbours (Rossi et al., 2023)."""

    def __init__(self, incoming: nn.Module, outgoing: nn.Module) -> None:
        super().__init__()
        self.incoming, self.outgoing = incoming, outgoing

    def forward(self, block: Block, h: Features) -> Tensor:
        outputs: Tensor = self.incoming(block, h) + self.outgoing(block.opposite, h)
        return outputs
