"""What the methods that shrink a graph share: the size, the published settings and the evaluation."""

from __future__ import annotations

import csv
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from math import log
from pathlib import Path

from study.interface.method import Cost, DataInfo, Default, Method, Stage
from study.interface.params import Config, Param, Range
from study.methods.analyses import ANALYSIS_PARAMS, analysis_stages
from study.methods.backbone_params import EVALUATORS, PACKED, backbone_params, model_defaults
from study.methods.costs import optimizer_cost, pass_cost, training_nodes
from study.methods.export_types import graph_types, model_types

LARGEST = 10_000
"""A condensed graph's adjacency is dense."""
_FALLBACK = "planetoid/citeseer", "60"

SIZE_PARAMS = [
    Param(
        "distill.nodes",
        int,
        None,
        "Nodes of the small graph. Default: the middle published size, or 60",
        at_least=2,
        at_most=LARGEST,
        search=Range(10, 200, log=True),
    ),
    Param(
        "distill.ratio",
        float,
        None,
        "The same as a share of all nodes",
        above=0,
        at_most=1,
        search=Range(0.002, 0.05, log=True),
        indirect=True,
    ),
]
EVALUATE_PARAMS = backbone_params(
    "evaluate", EVALUATORS, {"dropout": 0.5, "weight_decay": 5e-4, "lr": 1e-2, "epochs": 2000}
)


@cache
def _published() -> list[dict[str, str]]:
    with (Path(__file__).parent / "gdem_settings.csv").open() as file:
        return list(csv.DictReader(file))


def published_defaults(given: Config, info: DataInfo) -> dict[str, Default]:
    """GDEM's settings for this data set at the nearest published size, and otherwise Citeseer's at 60 nodes."""
    rows = [row for row in _published() if row["dataset"] == info.name]
    rows = rows or [row for row in _published() if (row["dataset"], row["distill.nodes"]) == _FALLBACK]
    usual = int(rows[len(rows) // 2]["distill.nodes"])
    if "distill.ratio" in given:
        size = Default(round(given["distill.ratio"] * info.nodes), "follows distill.ratio", derived=True)
    else:
        size = Default(max(usual, len(info.class_sizes)), "the usual size")
    nodes = max(given.get("distill.nodes", size.value), 1)
    row = min(rows, key=lambda row: abs(log(int(row["distill.nodes"]) / nodes)))
    source = f"published for {row['dataset']} at {row['distill.nodes']} nodes"
    values = {
        name: int(v) if name.endswith(("epochs", "steps")) else float(v) for name, v in row.items() if "." in name
    }
    found = {name: Default(value, source) for name, value in values.items()}
    return found | {"distill.nodes": size} | model_defaults("evaluate", given)


def size_problems(config: Config, info: DataInfo) -> Iterator[str]:
    nodes, ratio, classes = config["distill.nodes"], config["distill.ratio"], len(info.class_sizes)
    said = f"distill.nodes = {nodes}" if ratio is None else f"distill.ratio = {ratio:g}, {nodes} nodes,"
    if ratio is not None and nodes != round(ratio * info.nodes):
        yield f"distill.nodes = {nodes} contradicts distill.ratio = {ratio:g}; give one of them"
    elif nodes < classes:
        yield f"{said} cannot hold one node of each of the {classes} classes"
    elif nodes > min(info.nodes, LARGEST):
        yield f"{said} is more than {min(info.nodes, LARGEST):,}, the graph's size or the limit of a dense adjacency"


def _evaluate_cost(config: Config, info: DataInfo) -> Cost:
    classes, (train, val) = len(info.class_sizes), training_nodes(config, info)
    first = config.get("evaluate.width", classes) * (
        config["evaluate.order"] if config["evaluate.model"] == "chebnet" else 1
    )
    epoch = pass_cost("evaluate", config, info, classes, val) + optimizer_cost(info.features * first)
    if nodes := config.get("distill.nodes"):
        products = Cost(flops=4 * nodes * info.features * first, exact_flops=4 * nodes * nodes * first)
        epoch += products + Cost(values=(nodes + first) * info.features, calls=3 * epoch.calls / 2)
    else:
        epoch += pass_cost("evaluate", config, info, classes, train).repeated(3)
    return epoch.repeated(config["evaluate.epochs"])


def condensing_method(
    about: str,
    stages: Sequence[Stage],
    params: Sequence[Param] = (),
    defaults: Callable[[Config, DataInfo], Mapping[str, Default]] = published_defaults,
    problems: Callable[[Config, DataInfo], Iterable[str]] = size_problems,
) -> Method:
    """A method whose last stage returns the tensors `adjacency`, `x` and `y`, followed by the shared evaluation.

    With no stages, the evaluator trains on the real graph.
    """
    evaluate = Stage(
        "evaluate",
        "study.methods.stages.evaluate:evaluate",
        reads=["evaluate"],
        inputs=[stage.name for stage in stages[-1:]],
        varies=[f"evaluate.{name}" for name in PACKED],
        cost=_evaluate_cost,
    )
    return Method(
        [*(SIZE_PARAMS if stages else ()), *params, *EVALUATE_PARAMS, *ANALYSIS_PARAMS],
        [*stages, evaluate, *analysis_stages("evaluate", ["evaluate"])],
        help=about,
        defaults=defaults,
        problems=problems if stages else None,
        export=f"study.methods.stages.exports:{'graph_file' if stages else 'model_file'}",
        export_types=graph_types if stages else model_types,
    )
