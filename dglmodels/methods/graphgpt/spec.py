from __future__ import annotations

from dglmodels.language.spec import (
    CLASS_NAMES,
    SMALL_DECODER,
    language_method,
    model_params,
    reading_cost,
    score_stage,
    tuning_params,
)
from dglmodels.spec.config import Config
from dglmodels.spec.costs import training_nodes
from dglmodels.spec.method import Cost, DataInfo, Stage

_STAGES = "dglmodels.methods.graphgpt.stages"

PARAMS = [
    *model_params("decoder", SMALL_DECODER, 128),
    CLASS_NAMES,
    *tuning_params("grounding", lr=1e-3, decay=0.0, passes=0, batch_size=512, least=0),
    *tuning_params("matching", lr=1e-4, decay=0.05, passes=0, batch_size=16, least=0),
    *tuning_params("projector", lr=1e-4, decay=0.05, passes=10, batch_size=16),
]


def _projector_cost(config: Config, info: DataInfo) -> Cost:
    return reading_cost(
        config, "decoder", 2 * config["projector.epochs"] * training_nodes(config, info), more_tokens=50
    )


METHOD = language_method(
    "A frozen decoder that reads projected node vectors",
    PARAMS,
    [
        Stage(
            "grounding",
            "dglmodels.methods.graphgpt.grounding:ground",
            reads=["grounding"],
            data=["edges", "features", "text"],
            seeded=False,
            when=lambda config: config["grounding.epochs"] > 0,
            cost=lambda config, info: Cost(
                flops=2e7 * info.nodes * config["grounding.epochs"], memory=1e4 * info.nodes
            ),
        ),
        Stage(
            "matching",
            f"{_STAGES}:match_titles",
            reads=["decoder", "matching"],
            data=["edges", "features", "texts"],
            inputs=["grounding"],
            seeded=False,
            when=lambda config: config["matching.epochs"] > 0,
            cost=lambda config, info: reading_cost(config, "decoder", 3 * info.nodes * config["matching.epochs"]),
        ),
        Stage(
            "projector",
            f"{_STAGES}:train_projector",
            reads=["decoder", "prompt", "projector"],
            data=["edges", "features", "labels", "texts"],
            inputs=["grounding", "matching"],
            uses_metric=False,
            cost=_projector_cost,
        ),
        Stage(
            "ranking",
            f"{_STAGES}:rank_classes",
            reads=["decoder", "prompt"],
            data=["edges", "features", "texts"],
            inputs=["grounding", "projector"],
            sharded=True,
            cost=lambda config, info: reading_cost(config, "decoder", info.nodes, more_tokens=70),
        ),
        score_stage("ranking"),
    ],
    f"{_STAGES}:new_node",
)
