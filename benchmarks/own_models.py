"""Milliseconds for an epoch of an unchanged module with its validation, on one core, beside a plain loop.

    export GLIBC_TUNABLES=glibc.malloc.hugetlb=1   # huge pages, as a study's workers have
    python benchmarks/own_models.py planetoid/cora minesweeper generated:33868 [--only TEXT]

The two take turns, and each one's best time counts. Ours includes the stage's set-up and its final scoring.
"""

from __future__ import annotations

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from baseline import plain
from epochs import Case, stage_seconds
from graphs import save_graph
from measuring import row, seconds
from ordinary_models import ORDINARY

from dglmodels.nn.graph import Graph

MODELS_FILE = Path(__file__).with_name("ordinary_models.py")
TURNS, PLAIN_SECONDS = 3, 1


def plain_milliseconds(model: type, path: Path) -> float:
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

    epoch()
    times = [seconds(epoch) for _ in range(3)]
    while sum(times) < PLAIN_SECONDS:
        times.append(seconds(epoch))
    return 1e3 * float(np.mean(times))


def milliseconds(model: str, path: Path, epochs: int, has_head: bool = False) -> float:
    params = {"backbone.model": model} if has_head else {"backbone.model": model, "backbone.head": False}
    return 1e3 * stage_seconds(path, Case("", "supervised", "backbone", params), epochs, {}) / epochs


def compare(graph: str, label: str, ours: Callable[[], float], theirs: Callable[[], float]) -> None:
    our_best, their_best = np.min([(ours(), theirs()) for _ in range(TURNS)], axis=0)
    row(graph, label, f"{our_best:,.1f}", f"{their_best:,.1f}", their_best / our_best)


def measure(name: str, path: Path, only: str) -> None:
    epochs = min(200, max(15, 300_000 // len(np.load(path)["y"])))
    for model in (model for model in ORDINARY if only in model.__name__):
        ours = partial(milliseconds, f"{MODELS_FILE}:{model.__name__}", path, epochs)
        compare(name, model.__name__, ours, partial(plain_milliseconds, model, path))
    if only in "KitGcn":
        ours, built_in = (partial(milliseconds, m, path, epochs, True) for m in (f"{MODELS_FILE}:KitGcn", "gcn"))
        compare(name, "KitGcn, beside the built-in GCN", ours, built_in)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("graphs", nargs="+")
    parser.add_argument("--only", default="", help="models with this text in their name")
    args = parser.parse_args()
    row("graph", "model", "ours, ms", "plain, ms", "ratio")
    with tempfile.TemporaryDirectory() as folder:
        for name in args.graphs:
            measure(name, save_graph(name, Path(folder) / "graph.npz"), args.only)
