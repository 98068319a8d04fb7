from __future__ import annotations

from dataclasses import replace
from functools import partial

from dglmodels.backbones import model_module
from dglmodels.backbones.cost import Workload, pass_cost
from dglmodels.condensation.spec import EVALUATOR, condensing_method, keep_param, probe_cost
from dglmodels.spec.config import Config, section
from dglmodels.spec.costs import optimizer_cost, training_nodes
from dglmodels.spec.method import Cost, DataInfo, Stage
from dglmodels.spec.params import Param, Range, per_member_names
from dglmodels.spec.usual_params import epochs, learning_rate

_MATCHED = Param(
    "distill.matched",
    str,
    "sgc",
    "The GNN whose gradients are matched",
    choices=[model for model in EVALUATOR.backbones if model != "mlp"],
    module=model_module,
)


def matching_params(method: str, gnns: int, keep: str) -> list[Param]:
    """Those that GCond and SGDD share."""
    params = [
        epochs("epochs", gnns, "Fresh GNNs to match"),
        Param("outer_steps", int, 20, "Matching steps for each", at_least=1, search=Range(1, 30)),
        Param("inner_steps", int, 15, "The GNN's training steps between them", at_least=0, search=Range(0, 30)),
        learning_rate("feature_lr", 1e-4, "Learning rate of the features"),
        learning_rate("structure_lr", 1e-4, "Learning rate of the edge model"),
        replace(keep_param("keep"), default=keep),
    ]
    return [_MATCHED, *(replace(param, name=f"{method}.{param.name}") for param in params)]


def matching_stage(method: str, function: str, params: list[Param], pair_cost: float = 1) -> Stage:
    """`pair_cost` is the edge model's work for a pair of nodes, as a multiple of GCond's."""
    return Stage(
        "distill",
        function,
        reads=["distill.nodes", "distill.matched", method],
        varies=per_member_names(params),
        cost=partial(_cost, method, pair_cost),
        epochs=f"{method}.epochs",
    )


def _cost(method: str, pair_cost: float, config: Config, info: DataInfo) -> Cost:
    params, nodes, train = section(config, method), config["distill.nodes"], training_nodes(config, info)
    inner = params["inner_steps"]
    step = Cost(
        flops=6 * 128 * nodes * (128 * nodes * pair_cost + 2 * info.features),
        values=1500 * nodes**2 * pair_cost + info.features * (nodes * (10 + 2 * inner) + 4 * train),
        calls=200 * pair_cost + 8 * inner,
        memory=4000 * nodes**2 * pair_cost + 4 * info.nodes * info.features,
    )
    if config["distill.matched"] != "sgc":
        on_small_graph = Cost(exact_flops=1024 * nodes * info.features, calls=60) + optimizer_cost(256 * info.features)
        step += on_small_graph.repeated(inner + 3 * info.classes)
        step += pass_cost(Workload(layers=2, hops=2), 256, info.classes, info, train).repeated(2 * info.classes)
    probes = 11 if params["keep"] == "best" else 0
    return step.repeated(params["epochs"] * params["outer_steps"]) + probe_cost(config, info).repeated(probes)


PARAMS = [
    *matching_params("gcond", gnns=600, keep="last"),
    Param(
        "gcond.threshold",
        float,
        0.05,
        "Edges lighter than this are dropped",
        at_least=0,
        at_most=1,
        search=Range(0, 0.5),
        per_member=True,
    ),
]

METHOD = condensing_method(
    "Condensation by matching a GNN's gradients",
    [matching_stage("gcond", "dglmodels.methods.gcond.stages:match_gradients", PARAMS)],
    PARAMS,
)
