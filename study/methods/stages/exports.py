"""What `study export` writes."""

from __future__ import annotations

import io
import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from dglmodels.data.features import FeatureRecipe
from dglmodels.deploy import FORMAT, DeployedModel
from study.interface.output import ExportRequest
from study.methods.stages.common import backbone_config, model_weights
from study.worker.task import Task


def model_file(task: Task, request: ExportRequest) -> tuple[str, bytes]:
    settings = request.settings
    config = replace(backbone_config(task), model=settings.get("backbone.model") or settings["evaluate.model"])
    recipe = task.pack.feature_recipe(FeatureRecipe(**request.recipe))
    return ".safetensors", DeployedModel(
        config, model_weights(task), recipe, tuple(request.class_names), settings
    ).to_bytes()


def graph_file(task: Task, request: ExportRequest) -> tuple[str, bytes]:
    """The small graph for NumPy or DGL, or the evaluator that was trained on it."""
    suffix = request.path.suffix if request.path else ".npz"
    if suffix == ".safetensors":
        return model_file(task, request)
    graph = [tensors for tensors in task.inputs.values() if "adjacency" in tensors][-1]
    adjacency, x, y = graph["adjacency"], graph["x"], graph["y"]
    target, source = adjacency.nonzero(as_tuple=True)
    if suffix == ".npz":
        np.savez(
            content := io.BytesIO(),
            adjacency=adjacency.numpy(),
            edges=torch.stack([source, target]).numpy(),
            weights=adjacency[target, source].numpy(),
            x=x.numpy(),
            y=y.numpy(),
            class_names=np.array(request.class_names),
            settings=json.dumps(request.settings),
            format=FORMAT,
        )
        return suffix, content.getvalue()
    import dgl

    weighted = dgl.graph((source, target), num_nodes=len(y))
    weighted.ndata.update(feat=x, label=y)
    weighted.edata["weight"] = adjacency[target, source]
    with tempfile.TemporaryDirectory() as folder:
        dgl.save_graphs(f"{folder}/graph.bin", [weighted], {"format": torch.tensor([FORMAT])})
        return suffix, Path(folder, "graph.bin").read_bytes()
