"""Seconds for each stage on a generated graph and on one ten times the size, on one core.

    export GLIBC_TUNABLES=glibc.malloc.hugetlb=1   # huge pages, as a study's workers have
    python benchmarks/growth.py [--only TEXT ...]

A training has three epochs, its set-up and its final scoring.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

from epochs import Case, stage_seconds
from graphs import save_graph
from measuring import row

NODES, EPOCHS = 33_868, 3
BRIEF_BACKBONE = {"backbone.epochs": 1}
SMALL_GRAPH = {"distill.nodes": 60}
CASES = [
    *(
        Case(model, "supervised", "backbone", {"backbone.model": model})
        for model in ("gcn", "sage", "gat", "gin", "difformer", "cobformer")
    ),
    Case("alignment", "proxy_purifier", "align", BRIEF_BACKBONE),
    Case("alignment, 512 wide", "proxy_purifier", "align", BRIEF_BACKBONE | {"purifier.width": 512}),
    Case("joint", "proxy_purifier", "joint", {"align.mode": "joint"}),
    Case("spectrum", "gdem", "spectrum", SMALL_GRAPH),
    Case("centres", "gdem", "centres", SMALL_GRAPH),
    Case("evaluation", "random", "evaluate", SMALL_GRAPH),
    Case("coarsening", "coarsening", "distill", {"distill.nodes": 3000}),
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", default=[""], help="cases with one of these texts in their label")
    args = parser.parse_args()
    row("stage", f"{NODES:,} nodes", f"{10 * NODES:,}", "ratio")
    with tempfile.TemporaryDirectory() as folder:
        graphs = [save_graph(f"generated:{nodes}", Path(folder, f"{nodes}.npz")) for nodes in (NODES, 10 * NODES)]
        stored: dict[str, object] = {}
        for case in (case for case in CASES if any(text in case.label for text in args.only)):
            small, large = (stage_seconds(graph, case, EPOCHS, stored) for graph in graphs)
            row(case.label, small, large, large / small)
