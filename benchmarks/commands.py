"""Seconds for each feature from the command line and from Python, and for its stages, with few epochs.

python benchmarks/commands.py planetoid/pubmed squirrel path/to/tables generated:338680
"""

from __future__ import annotations

import argparse
import os
import tempfile
from functools import partial
from pathlib import Path

from graphs import save_graph
from measuring import STUDY, command, row, seconds

import study
from study.spec.yaml_file import dump

BACKBONE = {"backbone.epochs": 10}
STUDIES = {
    "robustness": {
        "method": "supervised",
        "params": BACKBONE,
        "robustness": {"feature_noise": [0.5], "edge_drop": [0.5], "draws": 2},
    },
    "search": {"method": "supervised", "params": BACKBONE, "search": {"trials": 4, "space": ["backbone.lr"]}},
    "layer": {"method": "supervised", "params": BACKBONE | {"backbone.model": "dgl.nn.TAGConv", "backbone.width": 64}},
    "student": {"method": "text_student", "params": BACKBONE | {"teachers.epochs": 10}},
    "alignment": {
        "method": "proxy_purifier",
        "params": BACKBONE,
        "ablation": {
            "frozen": {"align.epochs": 5, "head.epochs": 10, "purifier.width": 512},
            "joint": {"align.mode": "joint", "purifier.width": 256},
        },
    },
    "condensation": {
        "params": {"distill.nodes": 60, "evaluate.epochs": 10},
        "ablation": {
            "gdem": {"method": "gdem", "distill.epochs": 100, "init.mlp_epochs": 10},
            "random": {"method": "random"},
            "herding": {"method": "herding"},
            "kcenter": {"method": "kcenter"},
            "gcond": {"method": "gcond", "gcond.epochs": 1, "gcond.outer_steps": 5},
            "coarsening": {"method": "coarsening", "distill.nodes": 3000},
        },
    },
}


def measure(name: str, folder: Path, python: bool) -> None:
    graph, shown = str(save_graph(name, folder / "graph.npz")), Path(name).name
    for label, document in STUDIES.items():
        (folder / f"{label}.yaml").write_text(dump({"dataset": graph, "seeds": 1, **document}))
    row(shown, "plan, with an empty cache", command(*STUDY, "plan", "search.yaml", cwd=folder, every=2).seconds)
    for label in STUDIES:
        used = command(*STUDY, "run", f"{label}.yaml", cwd=folder, every=2)
        run = partial(study.run, folder / f"{label}.yaml", results=folder / "api", quiet=True)
        from_python = seconds(run) if python else ""
        row(shown, label, used.seconds, from_python, f"{used.largest_process_mb:,.0f}", stages(label, folder))
    model = "results/search/exports/search.safetensors"
    for words in (
        ["report", "search"],
        ["export", "search"],
        ["predict", model, graph],
        ["predictions", "search", "-o", "nodes.csv"],
    ):
        used = command(*STUDY, *words, cwd=folder, every=0.5)
        row(shown, words[0], used.seconds, "", f"{used.largest_process_mb:,.0f}")


def stages(label: str, folder: Path) -> str:
    cells = study.load(label, folder / "results").cells
    times = cells.filter(like="_seconds").rename(columns=lambda name: name.removesuffix("_seconds"))
    means = times.groupby(cells.get("variant", cells.dataset.map(lambda _: "")), sort=False).mean().stack().dropna()
    return ", ".join(f"{variant} {stage} {value:.1f}".strip() for (variant, stage), value in means.items())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("graphs", nargs="+")
    parser.add_argument("--python", action=argparse.BooleanOptionalAction, default=True, help="also call study.run")
    args = parser.parse_args()
    row("graph", "feature", "command", "Python", "largest process, MB", "stages")
    for request in args.graphs:
        with tempfile.TemporaryDirectory() as temporary:
            os.environ["STUDY_CACHE"] = f"{temporary}/cache"
            measure(request, Path(temporary), args.python)
