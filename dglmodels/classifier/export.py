"""What `study export` writes for a classifier."""

from __future__ import annotations

from dataclasses import asdict

from dglmodels.classifier.model_file import DeployedModel
from dglmodels.classifier.stored import backbone_params, stored_weights
from dglmodels.data.features import FeatureRecipe
from dglmodels.spec.config import section
from dglmodels.spec.output import ExportRequest
from dglmodels.task import Task


def model_file(task: Task, request: ExportRequest) -> tuple[str, bytes]:
    params, settings = backbone_params(task), request.settings
    backbone = {name: value for name, value in params.items() if not name.startswith("args.")}
    backbone["args"] = section(params, "args")
    backbone["model"] = settings.get("backbone.model") or settings["evaluate.model"]  # a name, and not the class
    model = DeployedModel(
        backbone,
        stored_weights(task),
        feature_recipe(task, request),
        tuple(request.class_names),
        settings,
        learning_task=task.pack.labels.learning_task.name,
        direction=settings.get("data.direction", "undirected"),
        uses_weights=settings.get("data.edge_weights", False),
    )
    return ".safetensors", model.to_bytes()


def feature_recipe(task: Task, request: ExportRequest) -> FeatureRecipe:
    return FeatureRecipe(**request.recipe | asdict(task.pack.scaling))
