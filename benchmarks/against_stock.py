"""Whole commands, one after the other, from empty folders: this project and the stock stack on the same cells.

    python benchmarks/against_stock.py proxy-purifier --seeds 2 --values 3 [--graph GRAPH.npz]
    python benchmarks/against_stock.py gdem --seeds 5 50 --stock-seeds 2 --gpu-share 0.125

Where the stock study runs fewer seeds than ours, its time is extended at its own pace once started.
"""

from __future__ import annotations

import argparse
import os
import secrets
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import STUDY, command, row

from dglmodels.data.loading import load
from dglmodels.data.splits import make_split
from study.data.dataset import Dataset
from study.data.embeddings import TextSettings
from study.spec.study import load_study

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Run:
    cells: pd.DataFrame
    seconds: float


def prepare(method: str, path: Path) -> Path:
    """Cora with one random split and MiniLM embeddings, or Planetoid's Citeseer with rows that sum to 1."""
    data = load("planetoid/citeseer" if method == "gdem" else "cora")
    assert data.x is not None
    arrays = {"x": data.x / np.maximum(data.x.sum(1, keepdims=True), 1)}
    if method != "gdem":
        cora = Dataset("cora", Path.cwd())
        arrays = {
            "x": data.x,
            "text": cora.arrays(cora.text_key(TextSettings("sentence-transformers/all-MiniLM-L6-v2")))["x"],
        }
    split = make_split("given" if method == "gdem" else "random", data.y, data.roles, 0)
    np.savez(path, edges=data.edges, y=data.y.clip(0), **arrays, **vars(split))
    return path


def run_ours(args: argparse.Namespace, seeds: int, folder: Path) -> Run:
    file = HERE / f"{args.method}.yaml"
    axes = load_study(file, [("dataset", str(args.graph))]).axes
    values = [f"{name}={axis[0][name][: args.values]}" for name, axis in axes.items()]
    settings = [word for setting in (f"dataset={args.graph}", f"seeds={seeds}", *values) for word in ("--set", setting)]
    os.environ["STUDY_CACHE"] = str(folder / "cache")
    options = ["--precision", args.precision, "--device", args.device, "--results", folder]
    used, again = (command(*STUDY, "run", file, *settings, *options, every=5) for _ in range(2))
    run = Run(pd.read_csv(next(folder.glob("*/cells.csv"))), used.seconds)
    show("ours", run, f"{used.largest_process_mb:,.0f} MB in the largest process; again in {again.seconds:.1f} s")
    for note in (line for line in used.output.splitlines() if line.startswith("note: ")):
        print(note)
    print("a task's seconds, by stage:", run.cells.filter(like="_seconds").mean().round(4).to_dict())
    return run


def run_stock(args: argparse.Namespace, folder: Path) -> tuple[Run, float]:
    """Also its seconds for a cell, from when each worker has finished its first."""
    sizes = ["--seeds", args.stock_seeds or args.seeds[0], "--values", args.values, "--gpu-share", args.gpu_share]
    os.environ.update(RAY_AUTH_TOKEN=secrets.token_hex(16), RAY_ENABLE_UV_RUN_RUNTIME_ENV="0")
    script = HERE / "baseline/stock_study.py"
    used = command(sys.executable, script, args.method, args.graph, "--out", folder, *sizes, every=5)
    run = Run(pd.read_csv(folder / "trials.csv"), used.seconds)
    ends = np.sort(run.cells.timestamp)[run.cells.pid.nunique() - 1 :]
    pace = float(ends[-1] - ends[0]) / max(len(ends) - 1, 1)
    show("stock", run, f"{pace:.3f} s a cell once started")
    return run, pace


def show(name: str, run: Run, remark: str) -> None:
    row(name, len(run.cells), f"{run.seconds:.1f}", f"{100 * run.cells.test_accuracy.mean():.2f}", remark)


def compare(run: Run, stock: Run, pace: float) -> None:
    theirs = stock.seconds + pace * (len(run.cells) - len(stock.cells))
    print(f"{len(run.cells)} cells: {theirs / run.seconds:.1f} times as fast as the stock study's {theirs:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("method", choices=["proxy-purifier", "gdem"])
    parser.add_argument("--graph", type=os.path.abspath)
    parser.add_argument("--seeds", type=int, nargs="+", default=[5], help="one run of ours for each")
    parser.add_argument("--stock-seeds", type=int, help="default: the first of --seeds")
    parser.add_argument("--values", type=int, default=6, help="use only the first N values of each axis")
    parser.add_argument("--precision", default="fast", help="for ours")
    parser.add_argument("--device", default="auto", help="for ours")
    parser.add_argument("--gpu-share", type=float, default=0.0, help="for the stock study; 0.125 on a GPU")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        args.graph = args.graph or prepare(args.method, folder / "graph.npz")
        row("", "cells", "seconds", "mean test accuracy", "")
        ours = [run_ours(args, args.seeds[0], folder / "first")]
        stock, pace = run_stock(args, folder / "stock")
        compare(ours[0], stock, pace)
        for seeds in args.seeds[1:]:  # last, so that a run that is cut short has a ratio
            ours.append(run_ours(args, seeds, folder / str(seeds)))
            compare(ours[-1], stock, pace)
    if len(ours) > 1:
        each = (ours[-1].seconds - ours[0].seconds) / (len(ours[-1].cells) - len(ours[0].cells))
        print(f"a further cell: {each:.4f} s, {pace / each:.1f} times as fast")
        longer = ours[-1].seconds + each * (1200 - len(ours[-1].cells))
        theirs = stock.seconds + pace * (1200 - len(stock.cells))
        print(f"1200 cells, both extrapolated: {theirs / longer:.1f} times as fast as the stock study's {theirs:.0f} s")


if __name__ == "__main__":
    main()
