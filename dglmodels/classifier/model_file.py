"""A trained model as one safetensors file, and predictions from it. Nothing here needs a text encoder."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn

from dglmodels.backbones.registry import BACKBONES
from dglmodels.classifier.stored import load_predictor
from dglmodels.data.edges import Edges
from dglmodels.data.features import FeatureRecipe, compact
from dglmodels.data.graph import GraphData
from dglmodels.data.scaling import Matrix
from dglmodels.errors import DataError
from dglmodels.metrics import CLASSIFICATION, MULTILABEL, REGRESSION
from dglmodels.nn.features import as_features
from dglmodels.nn.graph import Graph
from dglmodels.nn.members import Members
from dglmodels.nn.runtime import Runtime
from dglmodels.nn.weights import Weights
from dglmodels.spec.config import Config
from dglmodels.spec.model_names import is_own_model

MODEL_FORMAT = 2


@dataclass(frozen=True)
class DeployedModel:
    backbone: Config
    """Its section of the parameters."""
    weights: Weights
    recipe: FeatureRecipe
    class_names: tuple[str, ...]
    settings: Mapping[str, Any]
    """How it was trained, for the record."""
    learning_task: str = CLASSIFICATION
    direction: str = "undirected"
    uses_weights: bool = False

    def to_bytes(self) -> bytes:
        about = {
            "format": MODEL_FORMAT,
            "backbone": self.backbone,
            "features": asdict(self.recipe),
            "class_names": self.class_names,
            "settings": self.settings,
            "graph": {name: getattr(self, name) for name in ("learning_task", "direction", "uses_weights")},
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
        if about["format"] > MODEL_FORMAT:
            raise DataError(
                f"{path} has format version {about['format']}; this release reads up to {MODEL_FORMAT}. Upgrade."
            )
        model = about["backbone"]["model"]
        if model not in BACKBONES and not is_own_model(model):
            raise DataError(f"{path}: this release has no backbone {model!r}. Upgrade.")
        recipe = FeatureRecipe(**about["features"])
        return DeployedModel(
            about["backbone"], weights, recipe, tuple(about["class_names"]), about["settings"], **about.get("graph", {})
        )

    def predictions(self, data: GraphData, module: Callable[..., nn.Module] | None = None) -> np.ndarray:
        """For every node: its classes' probabilities [N, C], or for regression its number [N, 1].

        `module` is the class of a user's own backbone.
        """
        return self._predict(data.links, self.recipe.apply(data), module)

    def attached_predictions(
        self, known: GraphData, new: GraphData, whole: GraphData, module: Callable[..., nn.Module] | None = None
    ) -> np.ndarray:
        """For the new nodes alone, which come after the known ones in the whole graph."""
        if self.recipe.structural:
            x = self.recipe.apply(whole)
        else:
            x = compact(sp.vstack([sp.csr_array(self.recipe.apply(part)) for part in (known, new)], "csr"))
        return self._predict(whole.links, x, module)[known.nodes :]

    def _predict(self, links: Edges, features: Matrix, module: Callable[..., nn.Module] | None) -> np.ndarray:
        if self.uses_weights and links.weights is None:
            raise DataError("the model was trained with edge weights, and this graph has none")
        links = links if self.uses_weights else replace(links, weights=None)
        graph = Graph(links.adjacency(features.shape[0], self.direction), direction=self.direction)
        x = as_features(features, graph.device)
        if module is None and ":" in self.backbone["model"]:
            raise DataError(f"the class of the backbone {self.backbone['model']} is needed")
        params = {**self.backbone, "model": module} if module else self.backbone
        outputs = 1 if self.learning_task == REGRESSION else len(self.class_names)
        try:
            model = load_predictor(Runtime(Members([0])), x.shape[2], outputs, params, self.weights, graph.is_two_way)
        except RuntimeError as error:
            raise DataError(f"the stored weights do not fit this backbone: {error}") from error
        predictions = model(graph, x)[0]
        if self.learning_task == REGRESSION:
            return predictions.numpy()
        return (predictions.sigmoid() if self.learning_task == MULTILABEL else predictions.softmax(1)).numpy()
