"""A data set by its name or path, or `generated:N`, which has N nodes, 9 N edges and 128 features."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from dglmodels.data.demo import generate
from dglmodels.data.features import raw_features
from dglmodels.data.graph import GraphData
from dglmodels.data.loading import load

# Nodes, edges, classes, features, stored feature values, and the nodes of each split.
_BENCHMARK_SIZES = {
    "cora": (2708, 5278, 7, 1433, 49_216, (1624, 542, 542)),
    "citeseer": (3327, 4552, 6, 3703, 105_165, (120, 500, 1000)),
}


def save_graph(name: str, path: Path) -> Path:
    """As one .npz file, with dense features and random text embeddings of width 384."""
    size = int(name.removeprefix("generated:")) if name.startswith("generated:") else 0
    data = generate(size, 9 * size, 40, 128) if size else load(name)
    features = raw_features(name, data)[0]
    np.savez(
        path,
        edges=data.edges,
        x=features if isinstance(features, np.ndarray) else features.toarray(),
        y=data.y,
        text=np.random.default_rng(0).standard_normal((data.nodes, 384), np.float32),
        **split_of(data),
    )
    return path


def split_of(data: GraphData) -> dict[str, np.ndarray]:
    roles = np.atleast_2d(data.roles)[0]
    return {part: np.flatnonzero(roles == role) for role, part in enumerate(("train", "val", "test"), 1)}


def save_look_alike(name: str, path: Path) -> Path:
    """A generated graph with the sizes, the sparsity and the split of a benchmark's, `cora` or `citeseer`."""
    nodes, edges, classes, words, filled, sizes = _BENCHMARK_SIZES[name]
    data, rng = generate(nodes, edges, classes, words, text_width=384), np.random.default_rng(0)
    assert data.x is not None
    x = data.x * (rng.random(data.x.shape) < filled / np.count_nonzero(data.x))
    if name == "citeseer":
        x = x / np.maximum(x.sum(1, keepdims=True), 1)
    split = dict(zip(("train", "val", "test"), np.split(np.arange(nodes), np.cumsum(sizes))))
    np.savez(path, edges=data.edges, x=x.astype(np.float32), y=data.y, text=data.text, **split)
    return path
