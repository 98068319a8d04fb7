"""Graphs as backbones see them: a block of message operations for each hop."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from dglmodels.kernels.dense import matmul
from dglmodels.kernels.sparse import Sparse


class Hop(Protocol):
    def smooth(self, h: Tensor) -> Tensor:
        """S h, for h [M, sources, F]. The targets are the first sources."""


class Structure(Protocol):
    def blocks(self, hops: int) -> Sequence[Hop]:
        """One block for each hop, from the inputs to the outputs."""


class Block:
    """Edges from source nodes to target nodes. As in DGL's blocks, the targets are the first sources.

    `degrees` are the sources' degrees in the whole graph. Where `edges` holds only a sample of a target's
    neighbours, sums are scaled up to estimate the whole.
    """

    def __init__(self, edges: sp.csr_array, degrees: np.ndarray, device: torch.device) -> None:
        self.targets: int = edges.shape[0]
        self._edges, self._degrees, self._device = edges, degrees, device

    def smooth(self, h: Tensor) -> Tensor:
        """Â h: self-loops added, symmetrically normalised."""
        return self.normalized.times(h)

    @cached_property
    def mean(self) -> Sparse:
        """D⁻¹ A, which averages a node's neighbours."""
        return Sparse(self._scaled_rows(np.ones(self.targets)), self._device)

    @cached_property
    def with_loops(self) -> Sparse:
        """A + I."""
        return Sparse(self._looped(), self._device)

    @cached_property
    def normalized(self) -> Sparse:
        """Â = (D + I)^-½ (A + I) (D + I)^-½."""
        scale = (self._degrees + 1.0) ** -0.5
        matrix = self._looped()
        matrix.data *= np.repeat(scale[: self.targets], np.diff(matrix.indptr)) * scale[matrix.indices]
        return Sparse(matrix, self._device)

    def _looped(self) -> sp.csr_array:
        loops = sp.eye_array(*self._edges.shape, format="csr", dtype=np.float32)
        return self._scaled_rows(self._degrees[: self.targets]) + loops

    def _scaled_rows(self, totals: np.ndarray) -> sp.csr_array:
        """The edges, with each row's total shared equally among them."""
        edges = self._edges
        counts = np.diff(edges.indptr)
        weights = np.repeat(totals / np.maximum(counts, 1), counts).astype(np.float32)
        return sp.csr_array((weights, edges.indices, edges.indptr), shape=edges.shape)


@dataclass(frozen=True)
class Neighborhood:
    """The part of a graph that some outputs depend on. `nodes` are its inputs, the outputs first."""

    nodes: np.ndarray
    layers: Sequence[Block]

    def blocks(self, hops: int) -> Sequence[Block]:
        if hops != len(self.layers):
            raise ValueError(f"this neighbourhood has {len(self.layers)} hops, not {hops}")
        return self.layers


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
    """An undirected graph without self-loops or repeated edges."""

    def __init__(self, edges: np.ndarray, nodes: int, device: torch.device | str = "cpu") -> None:
        source, target = edges[:, edges[0] != edges[1]].astype(np.int32)
        one_way = sp.csr_array((np.ones(len(source), dtype=bool), (source, target)), shape=(nodes, nodes))
        self.adjacency: sp.csr_array = (one_way + one_way.T).tocsr()
        self.nodes = nodes
        self.degrees: np.ndarray = np.diff(self.adjacency.indptr)
        self.device = torch.device(device)
        self.block = Block(self.adjacency, self.degrees, self.device)

    @classmethod
    def from_dgl(cls, graph: Any, device: torch.device | str | None = None) -> Graph:
        return cls(torch.stack(graph.edges()).cpu().numpy(), graph.num_nodes(), device or graph.device)

    @cached_property
    def dgl(self) -> Any:
        """The DGLGraph, on the CPU, with each edge in both directions."""
        import dgl

        target, source = self.adjacency.nonzero()
        return dgl.graph((torch.from_numpy(source).long(), torch.from_numpy(target).long()), num_nodes=self.nodes)

    def blocks(self, hops: int) -> Sequence[Block]:
        return [self.block] * hops

    def around(self, outputs: np.ndarray, hops: int) -> Neighborhood:
        """The receptive field of distinct nodes. A backbone gives the same outputs on it as on the whole graph."""
        nodes = outputs
        place = np.full(self.nodes, -1, dtype=np.int32)
        place[nodes] = np.arange(len(nodes))
        layers: list[Block] = []
        for _ in range(hops):
            rows = self.adjacency[nodes]
            reached = np.flatnonzero((np.bincount(rows.indices, minlength=self.nodes) > 0) & (place < 0))
            place[reached] = len(nodes) + np.arange(len(reached))
            nodes = np.concatenate([nodes, reached])
            edges = sp.csr_array((rows.data, place[rows.indices], rows.indptr), shape=(rows.shape[0], len(nodes)))
            layers.append(Block(edges, self.degrees[nodes], self.device))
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
            block = dgl.to_block(dgl.sampling.sample_neighbors(self.dgl, targets, fanout), targets)
            source, target = (side.numpy() for side in block.edges())
            nodes = block.srcdata[dgl.NID].numpy()
            edges = sp.csr_array((np.ones(len(source), dtype=bool), (target, source)), shape=(len(targets), len(nodes)))
            layers.append(Block(edges, self.degrees[nodes], self.device))
        return Neighborhood(nodes, layers[::-1])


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
