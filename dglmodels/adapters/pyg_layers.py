"""PyG's common layers with one sparse product, where they would gather a row for every edge and scatter it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from dglmodels.adapters.edge_sum import EdgeSum

_WEIGHTED_SUMS = (
    *("APPNP", "ChebConv", "GATConv", "GATv2Conv", "GCN2Conv", "GCNConv", "GINConv", "GraphConv", "LGConv"),
    *("SAGEConv", "SGConv", "SSGConv", "TAGConv"),
)
"""Their message is x_j, times the one other value that they propagate, if any."""
_PREPARATIONS = ("gcn_norm", "remove_self_loops", "add_self_loops")
"""Functions of the edges and their weights, which the layers call anew in every pass."""
_EDGE_LISTS_KEPT = 4


@dataclass
class _EdgeList:
    edge_index: Tensor
    nodes: int
    sum: EdgeSum | None = None


class _Prepared:
    """A preparation's answer, which a module may get from a layer and write to."""

    def __init__(self, edge_index: Tensor, weights: Tensor | None, answer: tuple[Tensor, Tensor | None]) -> None:
        self._edge_index, self._weights, self.answer = edge_index, weights, answer
        self._versions = self._present_versions()

    def holds_for(self, edge_index: Tensor, weights: Any) -> bool:
        has_same_weights = self._weights is None or self._weights.equal(weights)
        return self._versions == self._present_versions() and has_same_weights and self._edge_index.equal(edge_index)

    def _present_versions(self) -> list[int]:
        return [part._version for part in self.answer if part is not None]


class FastPygLayers:
    """Only PyG's very classes are touched: a subclass may have changed its message."""

    def __init__(self, module: nn.Module) -> None:
        self._layers: list[Any] = [
            layer
            for layer in module.modules()
            if type(layer).__name__ in _WEIGHTED_SUMS and type(layer).__module__.startswith("torch_geometric.nn.conv.")
        ]
        homes = {sys.modules[type(layer).__module__] for layer in self._layers}
        self._preparations = [(home, name) for home in homes for name in _PREPARATIONS if hasattr(home, name)]
        self._edge_lists: list[_EdgeList] = []
        self._prepared: dict[object, _Prepared] = {}

    @contextmanager
    def applied(self) -> Iterator[None]:
        layers = [layer for layer in self._layers if _is_ordinary(layer)]
        originals = [getattr(home, name) for home, name in self._preparations]
        for layer in layers:
            vars(layer)["propagate"] = partial(self._propagate, layer, layer.propagate)
        for (home, name), original in zip(self._preparations, originals):
            setattr(home, name, partial(self._prepare, original))
        try:
            yield
        finally:
            for layer in layers:
                del vars(layer)["propagate"]
            for (home, name), original in zip(self._preparations, originals):
                setattr(home, name, original)

    def _propagate(self, layer: Any, original: Callable[..., Tensor], edge_index: Any, **values: Any) -> Tensor:
        sides = values["x"] if isinstance(values["x"], tuple) else (values["x"],)
        weights = next((value for name, value in values.items() if name not in ("x", "size")), None)
        is_square = values.get("size") is None and len({side is not None and len(side) for side in sides}) == 1
        has_nodes_first = sides[0] is not None and layer.node_dim % sides[0].ndim == 0
        edge_sum = self._sum_over(edge_index, len(sides[0])) if is_square and has_nodes_first else None
        total = edge_sum(sides[0], weights) if edge_sum else None
        if edge_sum is None or total is None:
            return original(edge_index, **values)
        if layer.aggr == "mean":
            return total / edge_sum.degrees.clamp(min=1).view(-1, *[1] * (total.ndim - 1))
        return total

    def _sum_over(self, edge_index: Any, nodes: int) -> EdgeSum | None:
        """Sorting the edges pays only if they come again, which they do not where a module drops some."""
        if not _is_edge_list(edge_index):
            return None
        for known in self._edge_lists:
            if known.nodes == nodes and torch.equal(known.edge_index, edge_index):
                source, target = known.edge_index.numpy()
                known.sum = known.sum or EdgeSum(source, target, nodes, edge_index.device)
                return known.sum
        reused = [known for known in self._edge_lists if known.sum][1 - _EDGE_LISTS_KEPT :]
        unused = [known for known in self._edge_lists if not known.sum][-1:]
        self._edge_lists = [*reused, *unused, _EdgeList(edge_index.clone(), nodes)]
        return None

    def _prepare(
        self, original: Callable[..., Any], edge_index: Any, weights: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        """Remembers the last answer for each set of options."""
        has_tensor_options = any(isinstance(option, Tensor) for option in (*args, *kwargs.values()))
        if not _is_edge_list(edge_index) or has_tensor_options or (weights is not None and weights.requires_grad):
            return original(edge_index, weights, *args, **kwargs)
        options = original, args, tuple(kwargs.items()), weights is None
        known = self._prepared.get(options)
        if not (known and known.holds_for(edge_index, weights)):
            edge_index, weights = edge_index.clone(), None if weights is None else weights.clone()
            known = _Prepared(edge_index, weights, original(edge_index, weights, *args, **kwargs))
            self._prepared = dict(list(self._prepared.items())[-_EDGE_LISTS_KEPT:]) | {options: known}
        return known.answer


def _is_edge_list(edge_index: Any) -> bool:
    return type(edge_index) is Tensor and edge_index.layout == torch.strided and edge_index.dtype == torch.long


def _is_ordinary(layer: Any) -> bool:
    """Not where its messages are hooked, replaced, explained or reduced in another way."""
    own = vars(layer)
    is_hooked = any(value for name, value in own.items() if name.startswith(("_message", "_aggregate", "_propagate")))
    is_replaced = not own.keys().isdisjoint(("propagate", "message", "aggregate", "update"))
    is_usual = layer.aggr in ("add", "sum", "mean") and layer.flow == "source_to_target"
    return is_usual and not (is_hooked or is_replaced or layer.explain)
