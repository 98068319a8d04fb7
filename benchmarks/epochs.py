"""Milliseconds for an epoch with its validation, on one core, beside plain DGL and PyTorch.

    python benchmarks/epochs.py planetoid/pubmed squirrel path/to/tables generated:338680

Graphs get random text embeddings of width 384. `generated:N` has N nodes, 9 N edges and 128 features.
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

import numpy as np
import plain_models
import torch
from measuring import row, seconds

from dglmodels.core.graph import Graph
from dglmodels.data.demo import generate
from dglmodels.data.features import raw_features
from dglmodels.data.loading import load
from study.design.blueprint import Blueprint
from study.methods.backbone_params import EVALUATORS
from study.spec.study import load_study
from study.worker.execute import Executor, Materials
from study.worker.job import Settings


def stage_seconds(path: Path, method: str, params: dict[str, object], stage: str) -> float:
    (cell,) = Blueprint(
        load_study({"method": method, "dataset": str(path), "seeds": 1, "params": params}), "fast"
    ).enter_design()
    executor, stored = Executor(Settings(device="cpu"), cell.tasks[0].dataset.arrays), {}
    executor.take_over_process()
    for task in cell.tasks:
        (result,) = executor.train([task.job], Materials(stored))
        stored[task.key] = result.tensors
        if task.job.stage == stage:
            return result.record.seconds
    raise KeyError(stage)


def measure(name: str, path: Path) -> None:
    size = int(name.partition(":")[2]) if name.startswith("generated:") else 0
    data = generate(size, 9 * size, 40, 128) if size else load(name)
    features = raw_features(name, data)[0]
    x = torch.tensor(features if isinstance(features, np.ndarray) else features.toarray())
    text, y, roles = torch.randn(data.nodes, 384), torch.tensor(data.y), torch.tensor(data.roles)
    np.savez(path, edges=data.edges, x=x, y=y, text=text, train=roles == 1, val=roles == 2, test=roles == 3)
    graph, epochs = Graph(data.edges, data.nodes).dgl, min(20, max(3, 400_000 // data.nodes))

    def compare(label: str, method: str, stage: str, params: dict[str, object], plain: object = None) -> None:
        """Ours includes the stage's set-up and its final scoring; the plain version is timed once warm."""
        counter = "backbone" if stage == "joint" else stage
        ours = stage_seconds(path, method, {**params, f"{counter}.epochs": epochs}, stage) / epochs
        theirs = min(seconds(plain) for _ in range(2)) if callable(plain) else None
        row(
            Path(name).name,
            label,
            round(1e3 * ours),
            round(1e3 * theirs) if theirs else "",
            theirs / ours if theirs else "",
        )

    for model in ("gcn", "sage", "gat", "gin"):
        plain = plain_models.supervised(model, graph, x, y, roles, head=True)
        compare(model, "supervised", "backbone", {"backbone.model": model}, plain)
    for model in ("difformer", "cobformer") if not size else ():
        compare(model, "supervised", "backbone", {"backbone.model": model})
    for model in EVALUATORS[:-1]:
        plain = plain_models.supervised(model, graph, x, y, roles, head=False)
        compare(f"evaluator {model}", "whole", "evaluate", {"evaluate.model": model}, plain)
    short = {"backbone.epochs": 1}
    compare("align", "proxy_purifier", "align", short, plain_models.alignment(text))
    compare(
        "align in batches of 512",
        "proxy_purifier",
        "align",
        short | {"align.batch_size": 512},
        plain_models.alignment(text, 512),
    )
    compare(
        "align with MMD",
        "proxy_purifier",
        "align",
        short | {"align.regularizer": "mmd"},
        plain_models.alignment(text, mmd=True),
    )
    same = {"align.mode": "joint", "backbone.model": "gcn", "purifier.width": 512, "align.classifier_input": "z"}
    compare("joint", "proxy_purifier", "joint", same, plain_models.supervised("gcn", graph, x, y, roles, True, text))


if __name__ == "__main__":
    row("graph", "model", "ours, ms", "plain, ms", "ratio")
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:]:
            measure(name, Path(folder) / "graph.npz")
