"""The rough cost of a backbone's forward pass."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

from dglmodels.spec.costs import graph_set_up_cost, mean_degree, sparse_cost
from dglmodels.spec.method import Cost, DataInfo

_PASSES_IN_A_LAYER = 3
"""Element-wise ones over its results."""


@dataclass(frozen=True, kw_only=True)
class Workload:
    """What a backbone's cost depends on, besides its width and the data."""

    layers: int
    hops: int
    products: int = 1
    """How many times a GCN layer's work one of its layers is."""
    smooths_outputs: bool = False
    """Whether the hops are applied after the last layer, and not to hidden ones."""
    values_per_edge: int = 4
    whole_graph: bool = False
    """Whether it computes every node, however few are asked for."""
    dense_features: bool = False
    """Whether it reads sparse features as dense ones."""


def pass_cost(workload: Workload, width: int, outputs: int, info: DataInfo, targets: float | None) -> Cost:
    """On the receptive field of `targets` nodes, or with None on the whole graph.

    It leaves out a hop on features that are narrower than the first layer, which is `feature_hop_cost`.
    """
    layers, hops, degree = workload.layers, workload.hops, mean_degree(info)

    def field(hops_left: float) -> float:
        if workload.whole_graph or targets is None:
            return info.nodes
        return float(min(info.nodes, targets * degree**hops_left))

    nodes, widths = field(hops), [info.features, *[width] * (layers - 1), outputs]
    has_sparse_features = info.filled < info.nodes * info.features and not workload.dense_features
    own_hops = 0 if workload.smooths_outputs else hops / layers
    work = sparse_cost(field(max(hops - 1, 0)) * degree * (hops - own_hops * layers) * outputs, info)
    for depth, (inputs, results) in enumerate(pairwise(widths)):
        sources, rows = field(hops - own_hops * depth), field(hops - own_hops * (depth + 1))
        smooths_first = own_hops and inputs <= results
        if depth == 0 and has_sparse_features and not smooths_first:
            work += sparse_cost(sources * info.filled / info.nodes * results)
        else:
            work += Cost(flops=2 * (rows if smooths_first else sources) * inputs * results)
        if depth or not smooths_first:
            work += sparse_cost(rows * degree * own_hops * min(inputs, results), info)
        work += Cost(values=_PASSES_IN_A_LAYER * rows * results)

    kept = max(layers, hops / 2)  # a learnt filter keeps every hop for its gradient
    memory = 4 * nodes * (widths[1] * kept * workload.products + workload.values_per_edge * degree)
    return work.repeated(workload.products) + Cost(
        calls=6 * workload.products * max(layers, hops) + 10,
        memory=memory + (16 * info.filled if has_sparse_features else 0),
    )


def feature_hop_cost(workload: Workload, width: int, info: DataInfo) -> Cost:
    """It needs no gradient, and validation applies it only once."""
    if workload.smooths_outputs or not workload.hops or info.features > width:
        return Cost()
    values = info.nodes * info.features
    return sparse_cost(values * mean_degree(info), info) + Cost(values=_PASSES_IN_A_LAYER * values)


def whole_graph_cost(workload: Workload, width: int, outputs: int, info: DataInfo) -> Cost:
    """Of running a backbone once on all nodes, with the graph's set-up."""
    forward = feature_hop_cost(workload, width, info) + pass_cost(workload, width, outputs, info, None)
    return graph_set_up_cost(info) + forward
