"""Pieces of a rough cost that many stages have."""

from __future__ import annotations

from collections.abc import Sequence

from dglmodels.spec.config import Config
from dglmodels.spec.method import Cost, DataInfo

# A sparse product's multiply-adds that take as long as one value of an element-wise kernel.
_TERMS_IN_CACHE, _TERMS_IN_MEMORY = 4, 0.7
_MOST_NODES_IN_CACHE = 50_000


def mean_degree(info: DataInfo) -> float:
    """With the self-loop."""
    return 1 + 2 * info.edges / info.nodes


def sparse_cost(terms: float, along_edges_of: DataInfo | None = None) -> Cost:
    """Along a large graph's edges, the product waits for memory."""
    is_cached = along_edges_of is None or along_edges_of.nodes <= _MOST_NODES_IN_CACHE
    return Cost(values=terms / (_TERMS_IN_CACHE if is_cached else _TERMS_IN_MEMORY))


def graph_set_up_cost(info: DataInfo) -> Cost:
    """Of building its sparse matrices."""
    entries = info.nodes * mean_degree(info)
    return Cost(values=400 * entries, memory=25 * entries)


def scoring_cost(info: DataInfo) -> Cost:
    """Of a trained model's scores in all metrics. Most of it is sorting."""
    return Cost(values=700 * info.labelled * info.classes)


def training_nodes(config: Config, info: DataInfo) -> float:
    return _split_sizes(config, info)[0]


def validation_nodes(config: Config, info: DataInfo) -> float:
    return _split_sizes(config, info)[1]


def text_width(info: DataInfo) -> int:
    """Planning embeds nothing, so where the data has no embeddings this is the default encoder's."""
    return info.text_width or 384


def optimizer_cost(weights: float) -> Cost:
    # A weight has its gradient, two moments and its best value, and a GPU's first pack keeps a copy of each.
    return Cost(values=2.5 * weights, calls=20, memory=48 * weights)


def _split_sizes(config: Config, info: DataInfo) -> Sequence[float]:
    if config["data.split"] == "given" and info.split_sizes:
        return info.split_sizes
    if config["data.split"] == "per_class":
        return 20 * info.classes, 500
    return config.get("data.train_share", 0) * info.labelled, config.get("data.val_share", 0) * info.labelled
