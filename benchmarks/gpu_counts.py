"""What a pack would ask of a GPU, counted on the simulated one: kernels and traffic in an epoch, and memory.

python -m benchmarks.gpu_counts GRAPH.npz [NAME ...]
"""

from __future__ import annotations

import sys
from itertools import groupby
from typing import Any

from benchmarks.measuring import row
from dglmodels.backbones.registry import BACKBONES
from study.design.blueprint import Blueprint
from study.options import WorkerOptions
from study.parcel import Parcel
from study.spec.study import load_study
from study.worker.execute import Executor
from tests.simulated_gpu.cuda import simulated_gpu

EPOCHS = 4
BACKBONE = {"backbone.epochs": EPOCHS}
ALIGN = BACKBONE | {"align.epochs": EPOCHS, "head.epochs": EPOCHS}
EVALUATE = {"evaluate.epochs": EPOCHS, "distill.nodes": 60}
GDEM = {"init.epochs": EPOCHS, "init.mlp_epochs": EPOCHS, "distill.epochs": 2 * EPOCHS}
TURNS = {"distill.basis_steps": EPOCHS, "distill.feature_steps": EPOCHS}
STUDIES: dict[str, tuple[str, dict[str, Any]]] = {
    **{model: ("supervised", BACKBONE | {"backbone.model": model}) for model in BACKBONES},
    "depth 1": ("proxy_purifier", ALIGN | {"purifier.depth": 1}),
    **{
        f"depth {depth}": ("proxy_purifier", ALIGN | {"purifier.depth": depth, "purifier.width": 512})
        for depth in (2, 4)
    },
    "joint": ("proxy_purifier", BACKBONE | {"align.mode": "joint", "purifier.width": 256}),
    "gdem": ("gdem", EVALUATE | GDEM | TURNS),
    "gcond": ("gcond", EVALUATE | {"gcond.epochs": EPOCHS, "gcond.outer_steps": 2}),
    "whole": ("whole", {"evaluate.epochs": EPOCHS}),
}


def count(method: str, params: dict[str, Any], graph: str, members: int) -> dict[str, tuple[int, int, int, float]]:
    """For each packed stage: the last captured epoch's kernels and traffic, the peak, and a member's estimate."""
    study = load_study({"method": method, "dataset": graph, "seeds": members, "params": params})
    cells = Blueprint(study, "fast").design_cells()
    tasks = {task.key: task for cell in cells for task in cell.tasks}.values()
    tensors, counts = {}, {}
    for _, group in groupby(sorted(tasks, key=lambda task: (task.depth, task.pack_key)), lambda task: task.pack_key):
        pack = list(group)
        first = pack[0]
        with simulated_gpu() as gpu:
            executor = Executor(WorkerOptions(device="cuda" if first.takes_pack else "cpu"), cells[0].dataset.arrays)
            for record in executor.train(Parcel(pack, tensors)):
                tensors[record.key] = record.tensors
        if gpu.graphs and pack[0].cost:
            kernels = gpu.graphs[-1]
            counts[first.stage] = len(kernels), sum(kernel.traffic for kernel in kernels), gpu.peak, pack[0].cost.memory
    return counts


def main() -> None:
    graph, *names = sys.argv[1:]
    row("", "stage", "kernels", "MB moved", "MB at the peak", "MB estimated")
    for name in names or STUDIES:
        # The difference between two packs leaves out what their members share.
        small, large = (count(*STUDIES[name], graph, members) for members in (2, 4))
        for stage, (kernels, traffic, peak, estimate) in large.items():
            each = [(traffic - small[stage][1]) / 2, (peak - small[stage][2]) / 2, estimate]
            row(name, stage, kernels, *(round(size / 1e6) for size in each))


if __name__ == "__main__":
    main()
