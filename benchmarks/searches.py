"""Whole search commands from empty folders: with halving, without it, and on the stock stack.

    python benchmarks/searches.py backbone GRAPH [--sampler-seeds 0 1 2] [--rivals full stock]
    python benchmarks/searches.py joint GRAPH.npz --set search.trials=40
    python benchmarks/searches.py gdem planetoid/citeseer

Each winner is then trained on fresh seeds, outside the timing.
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from graphs import save_graph
from measuring import STUDY, command, row

from study.spec import yaml_file
from study.spec.study import load_study, parse_assignment
from study.store.study_folder import StudyFolder

HERE = Path(__file__).parent
FRESH_SEEDS = list(range(100, 110))


def run_ours(document: Mapping[str, Any], folder: Path, device: str) -> float:
    folder.mkdir(exist_ok=True)
    (folder / "study.yaml").write_text(yaml_file.dump(dict(document)))
    return command(*STUDY, "run", folder / "study.yaml", "--results", folder, "--device", device, every=5).seconds


def search(document: Mapping[str, Any], rival: str, seed: int, folder: Path, device: str) -> tuple[float, Any]:
    """Its seconds, and the winner's settings."""
    if rival == "stock":
        graph = save_graph(document["dataset"], folder.with_suffix(".npz"))
        options = ["--out", folder, "--trials", document["search"]["trials"], "--seed", seed]
        used = command(sys.executable, HERE / "baseline/stock_search.py", graph, *options, every=5)
        return used.seconds, json.loads((folder / "winner.json").read_text())
    settings = document["search"] | {"seed": seed, "halving": rival == "halving"}
    seconds = run_ours({**document, "search": settings}, folder, device)
    rows = StudyFolder(folder, document["name"]).manifest().rows
    return seconds, next(each.suggested for each in rows if each.role == "winner")


def fresh_scores(document: Mapping[str, Any], winners: Sequence[Any], folder: Path, device: str) -> pd.DataFrame:
    """Each winner's mean accuracies, in percent, on the search's own test nodes."""
    distinct = {json.dumps(winner): winner for winner in winners}
    names = {text: f"winner {number}" for number, text in enumerate(distinct)}
    ablation = {names[text]: winner for text, winner in distinct.items()}
    fixed = {key: value for key, value in document.items() if key != "search"}
    run_ours(fixed | {"seeds": FRESH_SEEDS, "ablation": ablation}, folder, device)
    cells = pd.read_csv(folder / document["name"] / "cells.csv")
    means = 100 * cells.groupby("variant")[["val_accuracy", "test_accuracy"]].mean()
    return means.loc[[names[json.dumps(winner)] for winner in winners]].reset_index(drop=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=["backbone", "joint", "gdem"])
    parser.add_argument("graph", help="a data set with a split of its own")
    parser.add_argument("--sampler-seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--rivals", nargs="*", choices=["full", "stock"], default=["full"], help="stock: backbone only")
    parser.add_argument("--set", action="append", default=[], help="as for `study run`")
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()
    graph = str(Path(args.graph).resolve()) if Path(args.graph).exists() else args.graph
    overrides = [("dataset", graph), *(parse_assignment(text, "--set") for text in args.set)]
    document = load_study(HERE / f"search-{args.kind}.yaml", overrides).document
    runs = []
    with tempfile.TemporaryDirectory() as temporary:
        for seed in args.sampler_seeds:
            for rival in ["halving", *args.rivals]:
                seconds, winner = search(document, rival, seed, Path(temporary, f"{rival}-{seed}"), args.device)
                runs.append({"search": rival, "seed": seed, "seconds": seconds, "winner": winner})
                row(rival, seed, f"{seconds:.0f} s", json.dumps(winner))
        scores = fresh_scores(document, [run["winner"] for run in runs], Path(temporary, "fresh"), args.device)
    table = pd.DataFrame(runs).drop(columns="winner").join(scores)
    print(table.round(2).to_string(index=False))
    print(table.drop(columns="seed").groupby("search").mean().round(2).to_string())


if __name__ == "__main__":
    main()
