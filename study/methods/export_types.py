"""The kinds of file that the built-in methods export."""

from __future__ import annotations

from study.interface.params import Config


def model_types(config: Config) -> list[str]:
    """A model that reads text embeddings cannot run without the encoder."""
    return [] if config["data.features"] == "text" else [".safetensors"]


def graph_types(config: Config) -> list[str]:
    """The small graph for NumPy or DGL, or the evaluator that was trained on it."""
    return [".npz", ".bin", *model_types(config)]
