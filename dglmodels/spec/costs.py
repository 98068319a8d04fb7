"""Pieces of a rough cost that many stages have."""

from __future__ import annotations

from collections.abc import Sequence

from dglmodels.spec.config import Config
from dglmodels.spec.method import Cost, DataInfo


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
