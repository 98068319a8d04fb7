"""What a method declares to export its classifier."""

from __future__ import annotations

from dglmodels.spec.config import Config

EXPORT_MODEL = "dglmodels.classifier.export:model_file"


def model_types(config: Config) -> list[str]:
    """A model that reads text embeddings cannot run without the encoder, so it is not exported."""
    return [] if config["data.features"] == "text" else [".safetensors"]
