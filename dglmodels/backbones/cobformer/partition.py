"""A graph's METIS parts."""

from __future__ import annotations

import numpy as np
import pymetis
import torch

from dglmodels.nn.graph import Graph


class Partition:
    """The parts, padded to one size.

    `nodes` [parts, size] lists each part's nodes, and `filled` says which of those places are no padding.
    For each node, `part` [N] is its part and `place` [N] its index into the flattened `nodes`.
    """

    def __init__(self, graph: Graph, parts: int) -> None:
        if parts > graph.nodes:
            raise ValueError(f"{parts} parts are more than the graph's {graph.nodes} nodes")
        # DGL's METIS cannot be seeded, so its parts change from run to run.
        undirected = (graph.adjacency + graph.adjacency.T).tocsr()
        edges = pymetis.CSRAdjacency(undirected.indptr, undirected.indices)
        # Recursive bisection cuts as few edges as the k-way method, in a third of the time for many parts.
        assigned = pymetis.part_graph(parts, edges, recursive=True, options=pymetis.Options(seed=0)).vertex_part
        _, part, sizes = np.unique(assigned, return_inverse=True, return_counts=True)
        filled = np.arange(sizes.max()) < sizes[:, None]
        nodes = np.zeros(filled.shape, dtype=np.int64)
        nodes[filled] = np.argsort(part, kind="stable")
        place = np.empty(graph.nodes, dtype=np.int64)
        place[nodes[filled]] = np.flatnonzero(filled)
        self.nodes, self.filled, self.place, self.part = (
            torch.from_numpy(array).to(graph.device) for array in (nodes, filled, place, part)
        )
