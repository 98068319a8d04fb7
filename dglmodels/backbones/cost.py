"""The rough cost of a backbone's forward pass."""

from __future__ import annotations

from dataclasses import dataclass

from dglmodels.spec.method import Cost, DataInfo

_SPARSE_TERMS_IN_A_VALUE = 14
"""A sparse product's multiply-adds that take as long as one value of an element-wise kernel."""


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
    """On the receptive field of `targets` nodes, or with None on the whole graph."""
    layers, hops, products = workload.layers, workload.hops, workload.products
    degree = 1 + 2 * info.edges / info.nodes
    nodes = info.nodes if workload.whole_graph or targets is None else min(info.nodes, targets * degree**hops)
    first_width = outputs if layers == 1 else width

    dense_terms = 0 if layers == 1 else nodes * width * ((layers - 2) * width + outputs)
    sparse_terms = nodes * degree * hops * (outputs if workload.smooths_outputs else (width + outputs) / 2)
    feature_bytes = 0
    if info.filled < info.nodes * info.features and not workload.dense_features:
        sparse_terms += nodes * info.filled / info.nodes * first_width
        feature_bytes = 16 * info.filled
    else:
        dense_terms += nodes * info.features * first_width

    kept = max(layers, hops / 2)  # a learnt filter keeps every hop for its gradient
    return Cost(
        flops=2 * products * dense_terms,
        values=products * (sparse_terms / _SPARSE_TERMS_IN_A_VALUE + 2 * nodes * first_width * layers),
        calls=6 * products * max(layers, hops) + 10,
        memory=4 * nodes * (first_width * kept * products + workload.values_per_edge * degree) + feature_bytes,
    )
