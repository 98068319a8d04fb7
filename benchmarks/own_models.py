"""Milliseconds for an epoch of an unchanged module with its validation, on one core, beside a plain loop.

    export GLIBC_TUNABLES=glibc.malloc.hugetlb=1   # huge pages, as a study's workers have
    python benchmarks/own_models.py planetoid/cora minesweeper generated:33868 [--only TEXT]

Ours includes the stage's set-up and its final scoring. The plain loop is timed warm.
"""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from baseline import plain
from epochs import Case, stage_seconds
from graphs import save_graph
from measuring import row, warm_seconds
from ordinary_models import ORDINARY

from dglmodels.nn.graph import Graph

MODELS_FILE = Path(__file__).with_name("ordinary_models.py")
PLAIN_EPOCHS = 5


def plain_loop(model: type, path: Path) -> Callable[[], object]:
    data = plain.load(str(path))
    graph = Graph.from_edges(np.load(path)["edges"], len(data.y)).dgl
    inputs = (
        (graph.add_self_loop(), data.x) if model.__name__.startswith("Dgl") else (data.x, torch.stack(graph.edges()))
    )
    net = model(data.x.shape[1], data.classes)
    optimizer = torch.optim.Adam(net.parameters(), 0.005, weight_decay=5e-4)

    def epoch() -> float:
        optimizer.zero_grad()
        F.cross_entropy(net.train()(*inputs)[data.train], data.y[data.train]).backward()
        optimizer.step()
        with torch.no_grad():
            return float((net.eval()(*inputs)[data.val].argmax(1) == data.y[data.val]).float().mean())

    return lambda: [epoch() for _ in range(PLAIN_EPOCHS)]


def milliseconds(path: Path, params: dict[str, object], epochs: int) -> float:
    case = Case("", "supervised", "backbone", params)
    stage_seconds(path, case, 1, {})  # the first imports
    return 1e3 * stage_seconds(path, case, epochs, {}) / epochs


def measure(name: str, path: Path, only: str) -> None:
    epochs = min(200, max(30, 600_000 // len(np.load(path)["y"])))
    for model in (model for model in ORDINARY if only in model.__name__):
        ours = milliseconds(path, {"backbone.model": f"{MODELS_FILE}:{model.__name__}", "backbone.head": False}, epochs)
        theirs = 1e3 * warm_seconds(plain_loop(model, path)) / PLAIN_EPOCHS
        row(name, model.__name__, f"{ours:,.1f}", f"{theirs:,.1f}", theirs / ours)
    if only in "KitGcn":
        ours, built_in = (milliseconds(path, {"backbone.model": m}, epochs) for m in (f"{MODELS_FILE}:KitGcn", "gcn"))
        row(name, "KitGcn, beside the built-in GCN", f"{ours:,.1f}", f"{built_in:,.1f}", built_in / ours)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("graphs", nargs="+")
    parser.add_argument("--only", default="", help="models with this text in their name")
    args = parser.parse_args()
    row("graph", "model", "ours, ms", "plain, ms", "ratio")
    with tempfile.TemporaryDirectory() as folder:
        for name in args.graphs:
            measure(name, save_graph(name, Path(folder) / "graph.npz"), args.only)
