"""Whole commands, one after the other, from empty folders: this project and the stock stack on the same cells.

python benchmarks/against_stock.py proxy-purifier --seeds 2 --values 3 [--graph GRAPH.npz]
"""

from __future__ import annotations

import argparse
import json
import os
import secrets
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import STUDY, command, row

from dglmodels.data.loading import load
from dglmodels.data.splits import make_split
from study.data.dataset import Dataset
from study.spec.study import load_study

HERE = Path(__file__).parent


def prepare(method: str, path: Path) -> Path:
    """Cora with one random split and MiniLM embeddings, or Planetoid's Citeseer with rows that sum to 1."""
    data = load("planetoid/citeseer" if method == "gdem" else "cora")
    assert data.x is not None
    arrays = {"x": data.x / np.maximum(data.x.sum(1, keepdims=True), 1)}
    if method != "gdem":
        cora = Dataset("cora", Path.cwd())
        arrays = {"x": data.x, "text": cora.arrays(cora.text_key("sentence-transformers/all-MiniLM-L6-v2"))["x"]}
    split = make_split("given" if method == "gdem" else "random", data.y, data.roles, 0)
    np.savez(path, edges=data.edges, y=data.y.clip(0), **arrays, **vars(split))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=["proxy-purifier", "gdem"])
    parser.add_argument("--graph", type=os.path.abspath)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--values", type=int, default=6, help="use only the first N values of each axis")
    parser.add_argument("--gpu-share", type=float, default=0.0, help="for the stock study; 0.125 on a GPU")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder, file = Path(temporary), HERE / f"{args.method}.yaml"
        graph = args.graph or prepare(args.method, folder / "graph.npz")
        os.environ.update(
            STUDY_CACHE=str(folder / "cache"), RAY_AUTH_TOKEN=secrets.token_hex(16), RAY_ENABLE_UV_RUN_RUNTIME_ENV="0"
        )
        axes = load_study(file, [("dataset", str(graph))]).axes
        settings = [
            f"dataset={graph}",
            f"seeds={args.seeds}",
            *(f"{n}={a[0][n][: args.values]}" for n, a in axes.items()),
        ]
        options = [*(word for setting in settings for word in ("--set", setting)), "--results", folder / "ours"]
        plan = command(*STUDY, "plan", file, *options).output
        ours, again = (command(*STUDY, "run", file, *options, every=5) for _ in range(2))
        cells = pd.read_csv(next(folder.glob("ours/*/cells.csv")))
        print(next(line for line in plan.splitlines() if line.startswith("Expect")))
        row("", "cells", "seconds", "mean test accuracy", "cores busy", "largest process, MB")
        row(
            "ours",
            len(cells),
            ours.seconds,
            100 * cells.test_accuracy.mean(),
            ours.busy,
            round(ours.largest_process_mb),
        )
        row("ours again", len(cells), again.seconds)
        sizes = ["--seeds", args.seeds, "--values", args.values, "--gpu-share", args.gpu_share]
        stock = command(
            sys.executable,
            HERE / "baseline/stock_study.py",
            args.method,
            graph,
            "--out",
            folder / "stock",
            *sizes,
            every=5,
        )
        summary = json.loads(next(line for line in stock.output.splitlines() if line.startswith("{")))
        row(
            "stock",
            summary["trials"],
            round(stock.seconds),
            100 * summary["mean_test_accuracy"],
            stock.busy,
            round(stock.largest_process_mb),
        )
        print(f"{stock.seconds / ours.seconds:.1f} times as fast")


if __name__ == "__main__":
    main()
