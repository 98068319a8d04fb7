"""A small generated graph with text embeddings. It needs no network, and its scores mean nothing."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from dglmodels.data.graph import GraphData, build


def generate(
    nodes: int = 600, edges: int = 1500, classes: int = 4, words: int = 200, text_width: int = 48, seed: int = 0
) -> GraphData:
    """A block model whose nodes draw words, and a noisy embedding, from their class's topic."""
    rng = np.random.default_rng(seed)
    y = np.arange(nodes) % classes
    source = rng.integers(nodes, size=edges)
    peer = rng.integers(nodes // classes, size=edges) * classes + y[source]
    target = np.where(rng.random(edges) < 0.6, peer, rng.integers(nodes, size=edges))
    topics = 0.03 + 0.05 * (rng.random((classes, words), dtype=np.float32) < 0.2)
    x = rng.random((nodes, words), dtype=np.float32) < topics[y]
    text = rng.standard_normal((classes, text_width), dtype=np.float32)[y]
    text += 1.5 * rng.standard_normal(text.shape, dtype=np.float32)
    text /= np.linalg.norm(text, axis=1, keepdims=True)
    train, val, test = np.split(rng.permutation(nodes), [nodes // 5, nodes // 2])
    splits = {"train": train, "val": val, "test": test}
    return build("demo", np.stack([source, target]), x=x, y=y, text=text, splits=splits)


def read() -> GraphData:
    return replace(generate(), notes=("synthetic data, for trying things out: its scores mean nothing",))
