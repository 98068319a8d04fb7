"""Declaring a coreset: a method that picks real training nodes."""

from __future__ import annotations

from collections.abc import Iterator

from dglmodels.backbones.cost import Workload, pass_cost
from dglmodels.condensation.spec import condensing_method, size_problems
from dglmodels.spec.config import Config
from dglmodels.spec.costs import training_nodes
from dglmodels.spec.method import Cost, DataInfo, Method, Stage


def _embed_cost(config: Config, info: DataInfo) -> Cost:
    return pass_cost(Workload(layers=2, hops=2), 256, info.classes, info, None).repeated(600)


EMBED = Stage("embed", "dglmodels.condensation.embedding:embed", varies=[], cost=_embed_cost, uses_metric=False)
"""Stores the `outputs` [N, C] of a GCN that is trained on the whole graph."""


def coreset_method(about: str, function: str, *earlier: Stage) -> Method:
    return condensing_method(about, [*earlier, pick_stage("distill", function, *earlier)], problems=coreset_problems)


def pick_stage(name: str, function: str, *earlier: Stage) -> Stage:
    return Stage(
        name,
        function,
        reads=["distill.nodes"],
        inputs=[stage.name for stage in earlier],
        cost=lambda config, info: Cost(calls=1000),
        uses_metric=False,
    )


def coreset_problems(config: Config, info: DataInfo) -> Iterator[str]:
    yield from size_problems(config, info)
    if config["distill.nodes"] > (train := round(training_nodes(config, info))):
        yield f"distill.nodes = {config['distill.nodes']} is more than the {train} training nodes to pick from"
