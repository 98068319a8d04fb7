"""A DGLGraph whose messages pass through this project's kernels. Its features may be on a GPU that DGL cannot use."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from functools import cache, wraps
from importlib import import_module
from typing import Any

import dgl
import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from dglmodels.adapters.dgl_messages import Messages
from dglmodels.adapters.lazy_features import as_dense

_messages: dict[int, Messages] = {}
"""By the id of a graph's index, which its local copies share. A graph that a module derives or edits has none."""


def plain_graph(source: np.ndarray, target: np.ndarray, nodes: int) -> Any:
    return dgl.graph((torch.tensor(source, dtype=torch.long), torch.tensor(target, dtype=torch.long)), num_nodes=nodes)


def adapted_graph(source: np.ndarray, target: np.ndarray, nodes: int, device: torch.device, does_all: bool) -> Any:
    _redirect_dgl()
    graph = plain_graph(source, target, nodes)
    graph.__class__ = AdaptedGraph
    _messages[id(graph._graph)] = Messages(source, target, nodes, device, does_all)
    weakref.finalize(graph._graph, _messages.pop, id(graph._graph))
    return graph


@cache
def dgl_serves(device: torch.device) -> bool:
    """Whether the installed DGL has kernels for it."""
    try:
        dgl.graph(([0], [0])).to(device)
    except Exception:
        return False
    return True


def answered_on_host(question: Callable[..., Any]) -> Callable[..., Any]:
    """DGL answers from the structure on the CPU, and the answer moves to the graph's device."""

    @wraps(question)
    def ask(graph: AdaptedGraph, *args: Any, **kwargs: Any) -> Any:
        device = graph.device
        on_host = graph.local_var()
        on_host.__class__ = dgl.DGLGraph
        args, kwargs = tree_map_only(Tensor, Tensor.cpu, (args, kwargs))
        return tree_map_only(Tensor, lambda answer: answer.to(device), question(on_host, *args, **kwargs))

    return ask


class AdaptedGraph(dgl.DGLGraph):  # type: ignore[misc]
    """The structure stays on the CPU."""

    @property
    def device(self) -> torch.device:
        messages = _messages.get(id(self._graph))
        return messages.device if messages else super().device

    def to(self, device: Any, **options: Any) -> Any:
        target = torch.empty(0, device=device).device
        return self if target == self.device else super().to(device, **options)

    def __getitem__(self, relation: Any) -> Any:
        """DGL takes this slice to pass messages, and would give it a new index."""
        return self if relation == self.canonical_etypes[0] else super().__getitem__(relation)

    def in_degrees(self, v: Any = dgl.ALL, etype: Any = None) -> Any:
        return self._degrees("v", v, dgl.DGLGraph.in_degrees)

    def out_degrees(self, u: Any = dgl.ALL, etype: Any = None) -> Any:
        return self._degrees("u", u, dgl.DGLGraph.out_degrees)

    def all_edges(self, form: str = "uv", order: str | None = "eid", etype: Any = None) -> Any:
        messages = _messages.get(id(self._graph))
        if not messages or order != "eid":
            return answered_on_host(dgl.DGLGraph.all_edges)(self, form, order, etype)
        source, target = (side.clone() for side in messages.ends.values())
        numbers = torch.arange(len(source), device=messages.device)
        return {"uv": (source, target), "eid": numbers, "all": (source, target, numbers)}[form]

    batch_num_nodes = answered_on_host(dgl.DGLGraph.batch_num_nodes)
    batch_num_edges = answered_on_host(dgl.DGLGraph.batch_num_edges)
    in_edges = answered_on_host(dgl.DGLGraph.in_edges)
    out_edges = answered_on_host(dgl.DGLGraph.out_edges)
    find_edges = answered_on_host(dgl.DGLGraph.find_edges)
    edge_ids = answered_on_host(dgl.DGLGraph.edge_ids)
    has_edges_between = answered_on_host(dgl.DGLGraph.has_edges_between)

    def _degrees(self, side: str, nodes: Any, question: Callable[..., Any]) -> Any:
        if (messages := _messages.get(id(self._graph))) and nodes is dgl.ALL:
            return messages.degrees[side].clone()
        return answered_on_host(question)(self, nodes)


@cache
def _redirect_dgl() -> None:
    """For good, since a checkpointed layer runs again during the backward pass. Other graphs are not affected."""
    for module, name in (("spmm", "gspmm"), ("sddmm", "gsddmm"), ("edge_softmax", "edge_softmax")):
        operations = import_module(f"dgl.ops.{module}")
        setattr(operations, f"{name}_internal", _redirected(name, getattr(operations, f"{name}_internal")))


def _redirected(name: str, original: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def operation(index: Any, *args: Any, **kwargs: Any) -> Tensor:
        messages = _messages.get(id(index))
        result = getattr(messages, name)(*args, **kwargs) if messages else None
        return original(index, *map(as_dense, args), **kwargs) if result is None else result

    return operation
