"""Milliseconds for an epoch with its validation, on one core, beside plain DGL and PyTorch.

    export GLIBC_TUNABLES=glibc.malloc.hugetlb=1   # huge pages, as a study's workers have
    python benchmarks/epochs.py planetoid/pubmed squirrel path/to/tables generated:338680 [--only TEXT]

Ours includes the stage's set-up and its final scoring, spread over a few epochs. The plain version is timed warm.
"""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import plain_models
from baseline import plain
from graphs import save_graph
from measuring import row, warm_seconds

from dglmodels.backbones.registry import BACKBONES
from dglmodels.condensation.spec import EVALUATOR
from dglmodels.nn.graph import Graph
from study.design.blueprint import Blueprint
from study.options import WorkerOptions
from study.parcel import Parcel, PlannedTask
from study.spec.study import load_study
from study.store.records import Record
from study.worker.execute import Executor, take_over_process

GLOBAL_MODELS = [name for name, spec in BACKBONES.items() if spec.attends_to_all_nodes]
DEEP_GCN = {
    "backbone.layers": 12,
    "backbone.width": 64,
    "backbone.residual": True,
    "backbone.norm": "batch",
    "backbone.dropout": 0.2,
    "backbone.input_dropout": 0,
}


@dataclass(frozen=True)
class Case:
    label: str
    method: str
    stage: str
    params: Mapping[str, object]
    plain: Callable[[], Callable[[], object]] | None = None
    """Builds a function that runs `plain_epochs` epochs."""
    plain_epochs: int = 1
    epochs: int | None = None
    """Ours, for stages whose epochs are cheap and many."""
    metric: str = "accuracy"


def cases(path: Path) -> Iterator[Case]:
    data = plain.load(str(path))
    graph = Graph.from_edges(np.load(path)["edges"], len(data.y)).dgl
    supervised = partial(plain_models.supervised, graph, data)
    for model in ("gcn", "sage", "gat", "gin", *GLOBAL_MODELS):
        beside = None if model in GLOBAL_MODELS else partial(supervised, model, head=True)
        yield Case(model, "supervised", "backbone", {"backbone.model": model}, beside)
    beside = partial(plain_models.deep_gcn, graph, data, 10)
    yield Case("deep GCN", "supervised", "backbone", DEEP_GCN, beside, 10, 100, "roc_auc")
    for model in (name for name in EVALUATOR.backbones if name != "mlp"):
        beside, epochs = partial(supervised, model, head=False), 200 if model == "sgc" else None
        yield Case(f"evaluator {model}", "whole", "evaluate", {"evaluate.model": model}, beside, epochs=epochs)
    for label, params, arguments in (
        ("align", {}, {}),
        ("align in batches of 512", {"align.batch_size": 512}, {"batch_size": 512}),
        ("align with MMD", {"align.regularizer": "mmd"}, {"mmd": True}),
    ):
        beside = partial(plain_models.alignment, data.text, **arguments)
        yield Case(label, "proxy_purifier", "align", {"backbone.epochs": 1, "purifier.width": 512, **params}, beside)
    same = {"align.mode": "joint", "backbone.model": "gcn", "purifier.width": 512, "align.classifier_input": "z"}
    yield Case("joint", "proxy_purifier", "joint", same, partial(supervised, "gcn", head=True, joint=True))
    small = {"distill.nodes": 60, "init.mlp_epochs": 1, "init.epochs": 1, "distill.epochs": 1}
    beside = partial(plain_models.distillation, data, 1500)
    yield Case("GDEM's distillation", "gdem", "distill", small, beside, 1500, 1500)
    yield Case("GDEM's evaluation", "gdem", "evaluate", small, partial(plain_models.evaluation, data, 5), 5, 50)


def stage_seconds(path: Path, case: Case, epochs: int, stored: dict[str, object]) -> float:
    """Of the stages before it, only its inputs are trained."""
    section = "backbone" if case.stage == "joint" else case.stage
    has_epochs = case.method != "coarsening" and case.stage not in ("spectrum", "centres")
    params = {**case.params, f"{section}.epochs": epochs} if has_epochs else case.params
    study = load_study(
        {"method": case.method, "dataset": str(path), "seeds": 1, "metric": case.metric, "params": params}
    )
    (cell,) = Blueprint(study, "fast").design_cells()
    executor = Executor(WorkerOptions(device="cpu"), cell.dataset.arrays)
    take_over_process(threads=1)
    tasks = {task.key: task for task in cell.tasks}

    def train(task: PlannedTask) -> Record:
        for key in task.inputs.values():
            if key not in stored:
                stored[key] = train(tasks[key]).tensors
        return executor.train(Parcel([task], stored))[0]

    return train(next(task for task in cell.tasks if task.stage == case.stage)).seconds


def measure(name: str, path: Path, only: str) -> None:
    epochs, stored = min(20, max(5, 400_000 // len(np.load(path)["y"]))), {}
    for case in cases(path):
        if only not in case.label:
            continue
        count = case.epochs or epochs
        ours, beside = stage_seconds(path, case, count, stored) / count, []
        if case.plain:
            run = case.plain()
            theirs = warm_seconds(run) / case.plain_epochs
            beside = [f"{1e3 * theirs:,.1f}", theirs / ours]
            del run
        row(Path(name).name, case.label, f"{1e3 * ours:,.1f}", *beside)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("graphs", nargs="+")
    parser.add_argument("--only", default="", help="cases with this text in their label")
    args = parser.parse_args()
    row("graph", "model", "ours, ms", "plain, ms", "ratio")
    with tempfile.TemporaryDirectory() as folder:
        for name in args.graphs:
            measure(name, save_graph(name, Path(folder) / "graph.npz"), args.only)
