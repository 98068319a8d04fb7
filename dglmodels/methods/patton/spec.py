from __future__ import annotations

from dglmodels.language.spec import language_method, model_params, reading_cost, score_stage, tuning_params
from dglmodels.spec.config import Config
from dglmodels.spec.costs import training_nodes, validation_nodes
from dglmodels.spec.method import Cost, DataInfo, Stage
from dglmodels.spec.params import Param

_STAGES = "dglmodels.methods.patton.stages"
_TEXTS = 15
"""A node and its neighbours, in the tokens of the small encoder. This one is larger."""

PARAMS = [
    *model_params("encoder", "distilbert/distilbert-base-uncased", 32),
    *tuning_params("pretrain", lr=1e-5, decay=0.0, passes=1, batch_size=32, least=0),
    Param(
        "pretrain.pairs",
        int,
        None,
        "Linked pairs in an epoch; null is one for each node",
        at_least=2,
        search=[1000, 4000],
    ),
    *tuning_params("classify", lr=1e-5, decay=0.0, passes=5, batch_size=8),
]


def _pretrain_cost(config: Config, info: DataInfo) -> Cost:
    return reading_cost(
        config, "encoder", 6 * _TEXTS * (config["pretrain.pairs"] or info.nodes) * config["pretrain.epochs"]
    )


def _classify_cost(config: Config, info: DataInfo) -> Cost:
    nodes = 3 * training_nodes(config, info) + validation_nodes(config, info)
    return reading_cost(config, "encoder", _TEXTS * nodes * config["classify.epochs"])


METHOD = language_method(
    "An encoder that reads a node's neighbours, pre-trained on links",
    PARAMS,
    [
        Stage(
            "pretrain",
            f"{_STAGES}:pretrain",
            reads=["encoder", "pretrain"],
            data=["edges", "texts"],
            seeded=False,
            cost=_pretrain_cost,
        ),
        Stage(
            "classify",
            f"{_STAGES}:fine_tune",
            reads=["encoder", "classify"],
            data=["edges", "labels", "texts"],
            inputs=["pretrain"],
            cost=_classify_cost,
        ),
        Stage(
            "predict",
            f"{_STAGES}:predict",
            reads=["encoder"],
            data=["edges", "texts"],
            inputs=["classify"],
            sharded=True,
            cost=lambda config, info: reading_cost(config, "encoder", _TEXTS * info.nodes),
        ),
        score_stage("predict"),
    ],
    f"{_STAGES}:new_node",
)
