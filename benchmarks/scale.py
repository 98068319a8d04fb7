"""The large cases and the data path. Name the ones to run.

python benchmarks/scale.py tables cells trials browsing wide million=METHOD spectrum=GRAPH embedding=GRAPH
"""

from __future__ import annotations

import os
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from graphs import split_of
from measuring import STUDY, command, row, seconds

import study
from dglmodels.data.demo import generate
from dglmodels.data.loading import load
from study.spec.yaml_file import dump

TRIVIAL = """
from study import Method, Output, Param, Stage

def score(task):
    return Output(metrics={"val_accuracy": 0.5 + 1e-3 * task.seed, "test_accuracy": 0.5})

METHOD = Method([Param("a.n", int, 0)], [Stage("score", "score", reads=["a"], data=[])])
"""
TIMED = """
import time
from study import Method, Output, Param, Stage

def score(task):
    distance = sum((value - 0.3) ** 2 for value in task.params.values())
    return Output(metrics={"val_accuracy": 1 - distance / 2, "test_accuracy": 0.5, "at": time.monotonic()})

METHOD = Method([Param(f"a.{name}", float, 0.0) for name in "xyz"], [Stage("score", "score", reads=["a"], data=[])])
"""
BACKBONE_LIKE = """
import random
from dglmodels.metrics import metrics_of
from study import Curve, Method, Output, Param, Stage

def score(task):
    names = [f"{split}_{name}" for split in ("val", "test") for name in metrics_of("classification")]
    rng, epochs = random.Random(f"{task.params} {task.seed}"), range(1, 201)
    curves = {name: Curve(epochs, [rng.random() for _ in epochs]) for name in ("loss", "val_accuracy")}
    return Output(metrics={name: rng.uniform(0.7, 0.8) for name in names}, curves=curves)

METHOD = Method([Param(f"a.p{n}", int, 0) for n in range(25)], [Stage("score", "score", reads=["a"], data=[])])
"""
MILLION_EPOCHS = {
    "proxy_purifier": {"backbone.epochs": 20, "align.epochs": 20},
    "gdem": {"distill.nodes": 60, "evaluate.epochs": 50},
}
PANDAS = """
import sys, pandas as pd
nodes, edges = pd.read_csv("nodes.csv", dtype={"id": str}), pd.read_csv("edges.csv", dtype=str)
ends = [pd.Index(nodes.id).get_indexer(edges[side]) for side in ("source", "target")]
pd.DataFrame({"a": ends[0], "b": ends[1]}).drop_duplicates()
"""


def tables(folder: Path) -> None:
    """From CSV to a planned study, with an empty cache."""
    rng = np.random.default_rng(0)
    (folder / "s.yaml").write_text("method: supervised\ndataset: .")
    for nodes in (200_000, 2_000_000):
        ids = pa.array([f"user{number}" for number in rng.permutation(nodes)])
        features = {f"f{index}": rng.random(nodes).round(4) for index in range(16)}
        pyarrow.csv.write_csv(
            pa.table({"id": ids, "label": rng.integers(9, size=nodes), **features}), folder / "nodes.csv"
        )
        ends = {side: ids.take(rng.integers(nodes, size=10 * nodes)) for side in ("source", "target")}
        pyarrow.csv.write_csv(pa.table(ends), folder / "edges.csv")
        for name, words in (("study plan", [*STUDY, "plan", "s.yaml"]), ("pandas", [sys.executable, "-c", PANDAS])):
            used = command(*words, cwd=folder, every=0.1)
            row(f"{nodes:,} nodes, {10 * nodes:,} edges", name, used.seconds, f"{used.largest_process_mb:,.0f} MB")


def cells(folder: Path) -> None:
    """The engine's overhead, with MLflow and the report."""
    (folder / "trivial.py").write_text(TRIVIAL)
    for values, seeds in ((200, 5), (2000, 5)):
        document = {
            "method": "trivial.py:METHOD",
            "dataset": "demo",
            "seeds": seeds,
            "grid": {"a.n": list(range(values))},
        }
        (folder / "s.yaml").write_text(dump(document))
        used, again = (command(*STUDY, "run", "s.yaml", "--results", values, cwd=folder, every=1) for _ in range(2))
        memory = " to ".join(f"{size:.0f}" for size in (used.own_mb[len(used.own_mb) // 4], max(used.own_mb)))
        row(
            f"{values:,} x {seeds} cells",
            f"{1e3 * used.seconds / values / seeds:.1f} ms a cell",
            f"driver {memory} MB",
            f"again {again.seconds:.1f} s",
        )


def trials(folder: Path) -> None:
    """The time for a trial that trains nothing, along a search by TPE."""
    (folder / "timed.py").write_text(TIMED)
    search = {"trials": 2000, "space": {f"a.{name}": {"low": 0, "high": 1} for name in "xyz"}}
    (folder / "s.yaml").write_text(dump({"method": "timed.py:METHOD", "dataset": "demo", "seeds": 1, "search": search}))
    used = command(*STUDY, "run", "s.yaml", cwd=folder, every=5)
    ends = np.sort(study.load("s", folder / "results").cells["at"])
    for first, last in pairwise([0, 100, 400, 800, 1200, 1600, 1999]):
        row(
            f"trials {first} to {last}",
            f"{1e3 * np.median(ends[first + 20 : last] - ends[first : last - 20]) / 20:.0f} ms",
        )
    row("the whole command", used.seconds)


def browsing(folder: Path) -> None:
    """The report and MLflow for 5,000 configurations with a backbone's scores and curves, on 3 seeds."""
    from study.report.results import Results
    from study.tracking.tracker import Tracker

    (folder / "like.py").write_text(BACKBONE_LIKE)
    grid = {f"a.p{number}": list(range(values)) for number, values in enumerate((10, 10, 10, 5))}
    (folder / "s.yaml").write_text(dump({"method": "like.py:METHOD", "dataset": "demo", "seeds": 3, "grid": grid}))
    for words in (["run", "s.yaml"], ["run", "s.yaml"], ["report", "s"], ["list"], ["clean", "--unused"]):
        row(" ".join(words), command(*STUDY, *words, cwd=folder, every=1).seconds)
    (folder / "results/mlflow.db").unlink()
    results, started = Results.load(folder / "results", "s"), time.process_time()
    Tracker(results.store, results.store.create(), print).sync(results)
    row("MLflow from nothing, CPU seconds", time.process_time() - started)


def wide(folder: Path) -> None:
    """Proxy-Purifier on a graph of arXiv's size with 4,096-wide targets."""
    data, rng = generate(169_343, 1_200_000, 40, 128), np.random.default_rng(0)
    text = np.concatenate(
        [rng.standard_normal((len(part), 4096), np.float32).astype(np.float16) for part in np.array_split(data.y, 64)]
    )
    np.savez(
        folder / "wide.npz", edges=data.edges, x=data.x + rng.random(data.x.shape, np.float32), y=data.y, text=text
    )
    del text
    params = {
        "backbone": {"epochs": 2, "batch_size": 4096},
        "align": {"epochs": 1, "batch_size": 1024},
        "head.epochs": 5,
        "purifier.width": 512,
    }
    (folder / "s.yaml").write_text(
        dump({"method": "proxy_purifier", "dataset": "wide.npz", "seeds": 1, "params": params})
    )
    used = command(*STUDY, "run", "s.yaml", "--cpus", 1, cwd=folder, every=0.25)
    row(
        "wide targets",
        used.seconds,
        f"largest process {used.largest_process_mb:,.0f} MB",
        f"all {used.all_processes_mb:,.0f} MB",
    )


def million(folder: Path, method: str) -> None:
    """A method from end to end on a million nodes and 10 million edges, on one core, beside its plan."""
    data = generate(1_000_000, 10_000_000, 40, 128, text_width=384)
    np.savez(folder / "million.npz", edges=data.edges, x=data.x, y=data.y, text=data.text, **split_of(data))
    del data
    document = {"method": method, "dataset": "million.npz", "seeds": 1, "params": MILLION_EPOCHS[method]}
    (folder / "s.yaml").write_text(dump(document))
    reading = command(*STUDY, "plan", "s.yaml", cwd=folder)
    row("reading the graph", reading.seconds, f"{reading.all_processes_mb / 1024:.1f} GB")
    plan = study.plan(folder / "s.yaml", results=folder / "results", cpus=1)
    used = command(*STUDY, "run", "s.yaml", "--cpus", 1, cwd=folder, every=1)
    cell = study.load("s", folder / "results").cells.iloc[0]
    row("", "measured", "planned")
    for stage, planned in plan.stages.items():
        row(stage, cell[f"{stage}_seconds"], planned.seconds)
    row("the whole command", round(used.seconds), round(plan.seconds))
    row("GB in all", used.all_processes_mb / 1024, (plan.worker_bytes + plan.shared_bytes) / 2**30)
    row("GB in the worker", used.largest_process_mb / 1024, plan.worker_bytes / 2**30)
    row("test accuracy", cell.test_accuracy)


def spectrum(folder: Path, name: str) -> None:
    import torch
    from scipy.sparse.linalg import eigsh

    from dglmodels.data.components import largest_component
    from dglmodels.kernels.eigensolver import lowest_eigenpairs
    from dglmodels.kernels.hardware import keep_freed_memory
    from dglmodels.methods.gdem.spectrum import laplacian
    from dglmodels.nn.graph import Graph

    keep_freed_memory()
    data, found = load(name), []
    graph = Graph.from_edges(data.edges, data.nodes)
    nodes = largest_component(graph.adjacency)
    matrix = laplacian(graph.adjacency[nodes][:, nodes])
    ours = seconds(lambda: found.extend(each.numpy() for each in lowest_eigenpairs(matrix, 256, torch.device("cpu"))))
    theirs = seconds(lambda: eigsh(matrix, 256, which="SA", tol=1e-5))
    residual = np.linalg.norm(matrix @ found[1] - found[1] * found[0], axis=0).max()
    row("256 lowest eigenpairs", ours, f"eigsh {theirs:.1f} s", f"largest residual {residual:.1e}")


def embedding(folder: Path, name: str) -> None:
    from sentence_transformers import SentenceTransformer

    from dglmodels.text_embedding import EncoderConfig, embed_to_file

    texts, encoder, found = list(load(name).texts or ())[:2708], "sentence-transformers/all-MiniLM-L6-v2", []
    theirs = seconds(lambda: found.append(SentenceTransformer(encoder).encode(texts)))
    ours = seconds(lambda: embed_to_file(texts, EncoderConfig(encoder), folder / "text.npy"))
    embedded = np.load(folder / "text.npy")
    cosine = ((embedded * found[0]).sum(1) / np.linalg.norm(embedded, axis=1)).min()
    row(f"{len(texts):,} texts", ours, f"sentence-transformers {theirs:.1f} s", f"lowest cosine {cosine:.5f}")


if __name__ == "__main__":
    for request in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as temporary:
            case, *arguments = request.split("=", 1)
            os.environ["STUDY_CACHE"] = f"{temporary}/cache"
            globals()[case](Path(temporary), *arguments)
