"""The total variation tr(Xᵀ (I - Â) X) / tr(Xᵀ X). The divisor makes graphs of different size comparable."""

from __future__ import annotations

from torch import Tensor

from dglmodels.nn.features import Features, SparseFeatures
from dglmodels.nn.graph import Graph
from dglmodels.spec.output import Output
from dglmodels.task import Task

_ROWS_AT_ONCE = 1 << 14


def measure_real_variation(task: Task) -> Output:
    return Output(metrics={"real_total_variation": real_variation(task.pack.graph, task.pack.x)})


def real_variation(graph: Graph, x: Features) -> float:
    if not isinstance(x, SparseFeatures):
        return float(1 - graph.block.smooth(x).mul_(x).sum() / x.square().sum())
    smoothing, matrix = graph.block.normalized.matrix, x.matrix.matrix
    pieces = (slice(start, start + _ROWS_AT_ONCE) for start in range(0, graph.nodes, _ROWS_AT_ONCE))
    agreement = sum((smoothing[rows] @ matrix).multiply(matrix[rows]).sum() for rows in pieces)
    return float(1 - agreement / matrix.power(2).sum())


def small_variation(adjacency: Tensor, gram: Tensor) -> Tensor:
    """Of small graphs, from A' and X'X'ᵀ."""
    return 1 - (adjacency * gram).sum((-2, -1)) / gram.diagonal(dim1=-2, dim2=-1).sum(-1).clamp(min=1e-30)
