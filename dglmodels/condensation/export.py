"""What `study export` writes for a method that shrinks a graph."""

from __future__ import annotations

import io
import json
import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from dglmodels.classifier.export import feature_recipe, model_file
from dglmodels.spec.output import ExportRequest
from dglmodels.task import Task

GRAPH_FORMAT = 1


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
            features=json.dumps(asdict(feature_recipe(task, request))),
            format=GRAPH_FORMAT,
        )
        return suffix, content.getvalue()
    import dgl

    weighted = dgl.graph((source, target), num_nodes=len(y))
    weighted.ndata.update(feat=x, label=y)
    weighted.edata["weight"] = adjacency[target, source]
    with tempfile.TemporaryDirectory() as folder:
        dgl.save_graphs(f"{folder}/graph.bin", [weighted], {"format": torch.tensor([GRAPH_FORMAT])})
        return suffix, Path(folder, "graph.bin").read_bytes()
