"""GDEM's baselines. They share its class budgets and its evaluation."""

from __future__ import annotations

from collections.abc import Iterator

from study.interface.method import Cost, DataInfo, Method, Stage
from study.interface.params import Config, Param, Range
from study.methods.condensation import condensing_method, size_problems
from study.methods.costs import pass_cost, training_nodes
from study.methods.knobs import epochs, rate

_STAGES = "study.methods.stages.baselines"


def _coreset_problems(config: Config, info: DataInfo) -> Iterator[str]:
    yield from size_problems(config, info)
    if config["distill.nodes"] > (train := round(training_nodes(config, info)[0])):
        yield f"distill.nodes = {config['distill.nodes']} is more than the {train} training nodes to pick from"


def _coarsening_problems(config: Config, info: DataInfo) -> Iterator[str]:
    yield from size_problems(config, info)
    if info.largest_component <= 10:
        yield f"coarsening keeps only components of over 10 nodes, and the largest has {info.largest_component}"


def _embed_cost(config: Config, info: DataInfo) -> Cost:
    return pass_cost("gcn", {"gcn.model": "gcn"}, info, len(info.class_sizes), None).repeated(600)


_EMBED = Stage("embed", f"{_STAGES}:embed", varies=[], cost=_embed_cost)


def _coreset(about: str, function: str, *before: Stage) -> Method:
    select = Stage(
        "distill",
        f"{_STAGES}:{function}",
        reads=["distill.nodes"],
        inputs=[stage.name for stage in before],
        cost=lambda config, info: Cost(calls=1000),
    )
    return condensing_method(about, [*before, select], problems=_coreset_problems)


def _gcond_cost(config: Config, info: DataInfo) -> Cost:
    nodes, inner = config["distill.nodes"], config["gcond.inner_steps"]
    step = Cost(
        flops=6 * 128 * nodes * (128 * nodes + 2 * info.features),
        values=1500 * nodes**2 + info.features * (nodes * (10 + 2 * inner) + 4 * training_nodes(config, info)[0]),
        calls=200 + 8 * inner,
        memory=4000 * nodes**2 + 4 * info.nodes * info.features,
    )
    return step.repeated(config["gcond.epochs"] * config["gcond.outer_steps"])


RANDOM = _coreset("Training nodes picked at random", "pick_at_random")
HERDING = _coreset("Training nodes whose mean embedding follows their class's", "pick_by_herding", _EMBED)
KCENTER = _coreset("Training nodes that cover their class's embeddings", "pick_centers", _EMBED)
WHOLE = condensing_method("The real graph under the same evaluator", [])

COARSENING = condensing_method(
    "Local variation coarsening by neighbourhoods",
    [
        Stage(
            "distill",
            f"{_STAGES}:coarsen_graph",
            reads=["distill.nodes"],
            seeded=False,
            gpu=False,
            cost=lambda config, info: Cost(calls=60 * info.nodes, exact_flops=20 * min(info.nodes, 3000) ** 3),
        )
    ],
    problems=_coarsening_problems,
)

GCOND = condensing_method(
    "Condensation by matching an SGC's gradients",
    [
        Stage(
            "distill",
            f"{_STAGES}:match_gradients",
            reads=["distill.nodes", "gcond"],
            varies=["gcond.feature_lr", "gcond.structure_lr", "gcond.threshold"],
            cost=_gcond_cost,
        )
    ],
    [
        epochs("gcond.epochs", 600, "Fresh SGCs to match"),
        Param("gcond.outer_steps", int, 20, "Matching steps for each", at_least=1, search=Range(1, 30)),
        Param("gcond.inner_steps", int, 15, "The SGC's training steps between them", at_least=0, search=Range(0, 30)),
        rate("gcond.feature_lr", 1e-4, "Learning rate of the features"),
        rate("gcond.structure_lr", 1e-4, "Learning rate of the edge model"),
        Param(
            "gcond.threshold",
            float,
            0.05,
            "Edges lighter than this are dropped",
            at_least=0,
            at_most=1,
            search=Range(0, 0.5),
        ),
    ],
)
