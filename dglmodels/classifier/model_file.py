"""A trained model as one safetensors file, and predictions from it. Nothing here needs a text encoder."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn

from dglmodels.backbones.registry import BACKBONES
from dglmodels.classifier.stored import load_predictor
from dglmodels.data.features import FeatureRecipe
from dglmodels.data.graph import GraphData
from dglmodels.errors import DataError
from dglmodels.nn.features import as_features
from dglmodels.nn.graph import Graph
from dglmodels.nn.members import Members
from dglmodels.nn.runtime import Runtime
from dglmodels.nn.weights import Weights
from dglmodels.spec.config import Config
from dglmodels.spec.params import is_code

EXPORT_FORMAT = 1


@dataclass(frozen=True)
class DeployedModel:
    backbone: Config
    """Its section of the parameters."""
    weights: Weights
    recipe: FeatureRecipe
    class_names: tuple[str, ...]
    settings: Mapping[str, Any]
    """How it was trained, for the record."""

    def to_bytes(self) -> bytes:
        about = {
            "format": EXPORT_FORMAT,
            "backbone": self.backbone,
            "features": asdict(self.recipe),
            "class_names": self.class_names,
            "settings": self.settings,
        }
        return save({name: value.contiguous() for name, value in self.weights.items()}, {"model": json.dumps(about)})

    @staticmethod
    def load(path: Path | str) -> DeployedModel:
        try:
            with safe_open(path, "pt") as file:
                about = json.loads((file.metadata() or {})["model"])
                weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (OSError, SafetensorError, KeyError, ValueError) as error:
            raise DataError(f"{path}: not a .safetensors model from `study export` ({error})") from error
        if about["format"] > EXPORT_FORMAT:
            raise DataError(
                f"{path} has format version {about['format']}; this release reads up to {EXPORT_FORMAT}. Upgrade."
            )
        model = about["backbone"]["model"]
        if model not in BACKBONES and not is_code(model):
            raise DataError(f"{path}: this release has no backbone {model!r}. Upgrade.")
        recipe = FeatureRecipe(**about["features"])
        return DeployedModel(about["backbone"], weights, recipe, tuple(about["class_names"]), about["settings"])

    def probabilities(self, data: GraphData, module: Callable[..., nn.Module] | None = None) -> np.ndarray:
        """Class probabilities [N, C] of every node. `module` is the class of a custom backbone."""
        params = {**self.backbone, "model": module} if module else self.backbone
        x = as_features(self.recipe.apply(data), torch.device("cpu"))
        try:
            model = load_predictor(Runtime(Members([0])), x.shape[2], len(self.class_names), params, self.weights)
        except RuntimeError as error:
            raise DataError(f"the stored weights do not fit this backbone: {error}") from error
        return model(Graph(data.edges, data.nodes), x)[0].softmax(1).numpy()
