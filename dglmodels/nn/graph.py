"""Graphs as backbones see them: a block of message operations for each hop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from dglmodels.data.edges import Edges
from dglmodels.kernels.dense import matmul
from dglmodels.nn.block import Block, row_sums


class Hop(Protocol):
    def smooth(self, h: Tensor) -> Tensor:
        """S h, for h [M, sources, F]. The targets are the first sources."""


class Structure(Protocol):
    def blocks(self, hops: int) -> Sequence[Hop]:
        """One block for each hop, from the inputs to the outputs."""


@dataclass(frozen=True)
class Neighborhood:
    """The part of a graph that some outputs depend on. `nodes` are its inputs, the outputs first."""

    nodes: np.ndarray
    layers: Sequence[Block]

    def blocks(self, hops: int) -> Sequence[Block]:
        if hops != len(self.layers):
            raise ValueError(f"this neighbourhood has {len(self.layers)} hops, not {hops}")
        return self.layers

    @property
    def opposite(self) -> Neighborhood:
        return Neighborhood(self.nodes, [block.opposite for block in self.layers])


@dataclass(frozen=True)
class Presmoothed:
    """A structure whose first hops have been applied to the features already."""

    rest: Sequence[Hop]

    def blocks(self, hops: int) -> Sequence[Hop]:
        already_applied: list[Hop] = [self] * (hops - len(self.rest))
        return [*already_applied, *self.rest]

    def smooth(self, h: Tensor) -> Tensor:
        return h


class Graph:
    """`adjacency` has a row for each node, with the nodes that it hears from: booleans, or weights. It has no loops.

    `direction` is the value of `data.direction`. With `both`, a model also hears along the `opposite` graph.
    """

    def __init__(
        self, adjacency: sp.csr_array, device: torch.device | str = "cpu", direction: str = "undirected"
    ) -> None:
        self.adjacency, self.device, self.direction = adjacency, torch.device(device), direction
        self.nodes: int = adjacency.shape[0]
        self.degrees = row_sums(adjacency)
        self._out_degrees = self.degrees if direction == "undirected" else row_sums(adjacency.T.tocsr())
        self.block = Block(adjacency, self.degrees, self._out_degrees, self.device)
        self._reach = adjacency
        """Whom a node hears from in any way."""
        if self.is_two_way:
            self.block.opposite = self.opposite.block
            self._reach = (adjacency + self.opposite.adjacency).tocsr()

    @classmethod
    def from_edges(cls, edges: np.ndarray, nodes: int, device: torch.device | str = "cpu") -> Graph:
        """Undirected and unweighted, from edges [2, E] that may hold loops and repeats."""
        return cls(Edges(edges[:, edges[0] != edges[1]]).adjacency(nodes), device)

    @classmethod
    def from_dgl(cls, graph: Any, device: torch.device | str | None = None) -> Graph:
        return cls.from_edges(torch.stack(graph.edges()).cpu().numpy(), graph.num_nodes(), device or graph.device)

    @property
    def is_two_way(self) -> bool:
        return self.direction == "both"

    @cached_property
    def opposite(self) -> Graph:
        return Graph(self.adjacency.T.tocsr(), self.device, "out")

    @cached_property
    def dgl(self) -> Any:
        """The DGLGraph, on the CPU. An undirected graph has each edge in both directions."""
        graph = _as_dgl(self.adjacency)
        if self.block.is_weighted:
            graph.edata["weight"] = torch.tensor(self.adjacency.data)
        return graph

    def blocks(self, hops: int) -> Sequence[Block]:
        return [self.block] * hops

    def around(self, outputs: np.ndarray, hops: int) -> Neighborhood:
        """The receptive field of distinct nodes. A backbone gives the same outputs on it as on the whole graph."""
        nodes = outputs
        place = np.full(self.nodes, -1, dtype=np.int32)
        place[nodes] = np.arange(len(nodes))
        layers: list[Block] = []
        for _ in range(hops):
            targets, heard = nodes, np.bincount(self._reach[nodes].indices, minlength=self.nodes) > 0
            reached = np.flatnonzero(heard & (place < 0))
            place[reached] = len(nodes) + np.arange(len(reached))
            nodes = np.concatenate([nodes, reached])
            layers.append(self._block(nodes, partial(_renumbered, targets=targets, place=place, sources=len(nodes))))
            if not len(reached):  # the field has stopped growing, so every further hop is this one
                layers += layers[-1:] * (hops - len(layers))
                break
        return Neighborhood(nodes, layers[::-1])

    def sample(self, outputs: np.ndarray, hops: int, fanout: int, seed: int) -> Neighborhood:
        """As `around`, with at most `fanout` neighbours of each node, drawn by DGL."""
        import dgl

        dgl.seed(seed)
        nodes = outputs
        layers: list[Block] = []
        for _ in range(hops):
            targets = torch.from_numpy(nodes)
            block = dgl.to_block(dgl.sampling.sample_neighbors(self._reach_in_dgl, targets, fanout), targets)
            source, target = (side.numpy() for side in block.edges())
            nodes = block.srcdata[dgl.NID].numpy()
            drawn = sp.csr_array((np.ones(len(source), dtype=bool), (target, source)), shape=(len(targets), len(nodes)))
            layers.append(self._block(nodes, partial(self._drawn_of, drawn=drawn, nodes=nodes)))
        return Neighborhood(nodes, layers[::-1])

    def sampled_subgraph(self, outputs: np.ndarray, hops: int, fanout: int, seed: int) -> tuple[Graph, np.ndarray]:
        """One graph of the edges that are drawn in all hops, for a model that takes no blocks. Also its nodes.

        Each node draws its neighbours once, when it is first reached. `outputs` come first.
        """
        import dgl

        dgl.seed(seed)
        nodes = frontier = outputs
        place = np.full(self.nodes, -1)
        place[nodes] = np.arange(len(nodes))
        drawn = []
        for _ in range(hops):
            edges = dgl.sampling.sample_neighbors(self._reach_in_dgl, torch.from_numpy(frontier), fanout).edges()
            source, target = (side.numpy() for side in edges)
            frontier = np.unique(source[place[source] < 0])
            place[frontier] = len(nodes) + np.arange(len(frontier))
            nodes = np.concatenate([nodes, frontier])
            drawn.append(place[np.stack([target, source])])
        pairs = np.concatenate(drawn, 1)
        if self.direction in ("undirected", "both"):
            pairs = np.concatenate([pairs, pairs[::-1]], 1)
        pattern = sp.csr_array((np.ones(pairs.shape[1], dtype=bool), tuple(pairs)), shape=(len(nodes), len(nodes)))
        return Graph(self._drawn_of(self.adjacency, pattern, nodes), self.device, self.direction), nodes

    @cached_property
    def _reach_in_dgl(self) -> Any:
        return _as_dgl(self._reach)

    def _block(self, nodes: np.ndarray, part_of: Callable[[sp.csr_array], sp.csr_array]) -> Block:
        """`part_of` cuts the block's edges out of an adjacency, and `nodes` are its sources."""
        in_degrees, out_degrees = self.degrees[nodes], self._out_degrees[nodes]
        block = Block(part_of(self.adjacency), in_degrees, out_degrees, self.device)
        if self.is_two_way:
            block.opposite = Block(part_of(self.opposite.adjacency), out_degrees, in_degrees, self.device)
        return block

    def _drawn_of(self, adjacency: sp.csr_array, drawn: sp.csr_array, nodes: np.ndarray) -> sp.csr_array:
        if not (self.is_two_way or self.block.is_weighted):
            return drawn
        return sp.csr_array(adjacency[nodes[: drawn.shape[0]]][:, nodes].multiply(drawn))


def _renumbered(adjacency: sp.csr_array, targets: np.ndarray, place: np.ndarray, sources: int) -> sp.csr_array:
    rows = adjacency[targets]
    return sp.csr_array((rows.data, place[rows.indices], rows.indptr), shape=(len(targets), sources))


def _as_dgl(adjacency: sp.csr_array) -> Any:
    import dgl

    target, source = adjacency.nonzero()
    return dgl.graph((torch.from_numpy(source).long(), torch.from_numpy(target).long()), num_nodes=adjacency.shape[0])


@dataclass(frozen=True)
class DenseGraph:
    """A small weighted graph for each member, [M, N, N]. It may be signed, and is used as it is."""

    adjacency: Tensor

    def blocks(self, hops: int) -> Sequence[DenseGraph]:
        return [self] * hops

    def smooth(self, h: Tensor) -> Tensor:
        return matmul(self.adjacency, h.float())


def normalize_dense(adjacency: Tensor) -> Tensor:
    """Â of non-negative adjacencies [M, N, N] without self-loops."""
    looped = adjacency + torch.eye(adjacency.shape[1], device=adjacency.device)
    scale = looped.sum(2).rsqrt()
    return scale[:, :, None] * looped * scale[:, None]
