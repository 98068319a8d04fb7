"""Seconds for GECC's, SFGC's and SGDD's distillation on one core, beside the same algorithm written plainly.

    python benchmarks/rivals.py planetoid/cora 70

Ours are shortened stages, with their set-up. The plain ones are timed warm on a few steps, and scaled to as many.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from measuring import row, warm_seconds
from torch import Tensor, nn

from dglmodels.condensation.small_graph import synthetic_labels
from dglmodels.methods.gcond.model import gradient_distance
from dglmodels.methods.gecc.model import TOLERANCE
from dglmodels.methods.sfgc.model import Trajectories, trajectory_loss
from dglmodels.methods.sgdd.model import TwoEdgeModels, transport_distance
from dglmodels.nn.features import to_dense
from dglmodels.nn.graph import normalize_dense
from dglmodels.task import Pack
from study.design.blueprint import Blueprint
from study.in_process import train_cells
from study.options import WorkerOptions
from study.parcel import Parcel
from study.spec.study import load_study
from study.worker.execute import Executor, take_over_process

SHORTENED = {
    "gecc": {},
    "sfgc": {"experts.count": 1, "sfgc.epochs": 10, "sfgc.keep": "last"},
    "sgdd": {"sgdd.epochs": 20, "sgdd.keep": "last"},
}


def two_hops(pack: Pack) -> list[Tensor]:
    hops = [to_dense(pack.x)]
    for _ in range(2):
        hops.append(pack.graph.block.smooth(hops[-1]))
    return hops


def plain_gecc(pack: Pack, params: dict[str, Any], y: Tensor) -> float:
    weights = [params[f"gecc.{name}_weight"] for name in ("own", "one_hop", "two_hop")]
    z = sum(weight * hop for weight, hop in zip(weights, two_hops(pack)))[0, pack.labels.train.rows[0]].double()
    m = params["gecc.fuzziness"]

    def one_restart() -> None:
        for label in y.unique():
            points = z[pack.labels.train.y[0] == label]
            memberships = F.normalize(torch.rand(int((y == label).sum()), len(points)).double(), p=1, dim=0)
            for _ in range(params["gecc.steps"]):
                centres = F.normalize(memberships**m, p=1, dim=1) @ points
                before, closeness = memberships, torch.cdist(centres, points).clamp(min=1e-12) ** (-2 / (m - 1))
                memberships = closeness / closeness.sum(0)
                if (memberships - before).norm() < TOLERANCE:
                    break

    return warm_seconds(one_restart) * params["gecc.restarts"]


def plain_sfgc(pack: Pack, params: dict[str, Any], y: Tensor) -> float:
    inputs, width, classes = pack.problem.inputs, params["experts.width"], pack.labels.classes
    shapes = [(1, inputs + 1, width)] * 2 + [(1, width + 1, classes)] * 2
    expert = Trajectories(*(0.01 * torch.randn(shape) for shape in shapes))
    x, rate = to_dense(pack.x)[:, : y.shape[1]].clone().requires_grad_(), torch.full((1, 1, 1), 0.5, requires_grad=True)
    seconds = warm_seconds(lambda: trajectory_loss(x, y, rate, 50, expert).sum().backward())
    return seconds / 50 * params["sfgc.student_steps"] * params["sfgc.epochs"]


def plain_sgdd(pack: Pack, params: dict[str, Any], y: Tensor) -> float:
    """It is spared the propagation on the real graph, which the authors repeat for each class in each step."""
    train, size, real_nodes = pack.labels.train, y.shape[1], params["sgdd.real_nodes"]
    real_h, sgc = two_hops(pack)[2][0, train.rows[0]], nn.Linear(pack.problem.inputs, pack.labels.classes)
    edges, x = TwoEdgeModels(pack.runtime, pack.problem.inputs, size), real_h[None, :size].clone().requires_grad_()
    plan, real_inverse = torch.rand(1, real_nodes, size), torch.eye(real_nodes).double()[None]
    on_features, on_sgc = torch.optim.Adam([x], 1e-4), torch.optim.Adam(sgc.parameters(), 0.01)

    def gradient(h: Tensor, labels: Tensor, label: Tensor) -> Tensor:
        loss = F.cross_entropy(sgc(h[labels == label]), labels[labels == label])
        return torch.autograd.grad(loss, sgc.weight, create_graph=h.requires_grad)[0][None]

    def step() -> None:
        adjacency = edges(x)
        smoothing = normalize_dense(adjacency)
        h = (smoothing @ (smoothing @ x))[0]
        distances = (gradient_distance(gradient(h, y[0], c), gradient(real_h, train.y[0], c)) for c in y.unique())
        on_features.zero_grad()
        (sum(distances) + 1e-9 * transport_distance(adjacency, real_inverse, plan)).sum().backward(inputs=[x])
        on_features.step()
        for _ in range(params["sgdd.inner_steps"]):
            on_sgc.zero_grad()
            F.cross_entropy(sgc(h.detach()), y[0]).backward()
            on_sgc.step()

    return warm_seconds(step) * params["sgdd.outer_steps"] * params["sgdd.epochs"]


PLAIN: dict[str, Callable[[Pack, dict[str, Any], Tensor], float]] = {
    "gecc": plain_gecc,
    "sfgc": plain_sfgc,
    "sgdd": plain_sgdd,
}


def measure(dataset: str, nodes: int, method: str) -> None:
    params = {"distill.nodes": nodes, "evaluate.epochs": 1} | SHORTENED[method]
    blueprint = Blueprint(load_study({"method": method, "dataset": dataset, "seeds": 1, "params": params}), "fast")
    (cell,) = blueprint.design_cells()
    executor = Executor(WorkerOptions(device="cpu"), cell.dataset.arrays)
    ours = train_cells(executor, [cell], {}, {})[cell.keys["distill"]].seconds
    pack = executor.pack(Parcel(cell.tasks[-1:]))
    plain = PLAIN[method](pack, blueprint.slots[0].configuration.params, synthetic_labels(pack.labels, nodes))
    epochs = SHORTENED[method].get(f"{method}.epochs", 1)
    row(method, "an epoch" if epochs > 1 else "all", ours / epochs, plain / epochs, plain / ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("nodes", type=int)
    arguments = parser.parse_args()
    take_over_process(threads=1)
    row("Method", "Of", "Ours, s", "Plain, s", "Ratio")
    for method in PLAIN:
        measure(arguments.dataset, arguments.nodes, method)


if __name__ == "__main__":
    main()
