"""A data set by its name or path, or `generated:N`, which has N nodes, 9 N edges and 128 features."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from dglmodels.data.demo import generate
from dglmodels.data.features import raw_features
from dglmodels.data.loading import load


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
        **{part: np.flatnonzero(data.roles == role) for role, part in enumerate(("train", "val", "test"), 1)},
    )
    return path
