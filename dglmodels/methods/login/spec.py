from __future__ import annotations

from dglmodels.language.spec import (
    CLASS_NAMES,
    GENERATOR_PARAMS,
    TUNED_ENCODER_PARAMS,
    language_method,
    reading_cost,
    tuned_encoder_stages,
)
from dglmodels.methods.supervised.spec import BACKBONE_PARAMS, backbone_cost, backbone_problems
from dglmodels.spec.costs import training_nodes
from dglmodels.spec.method import Stage
from dglmodels.spec.params import Param, Range, with_defaults

_STAGES = "dglmodels.methods.login.stages"
_GNN = {
    "backbone.layers": 4,
    "backbone.dropout": 0.5,
    "backbone.input_dropout": 0.0,
    "backbone.lr": 1e-3,
    "backbone.weight_decay": 0.0,
    "backbone.epochs": 300,
    "backbone.patience": 100,
}

PARAMS = [
    *TUNED_ENCODER_PARAMS,
    *GENERATOR_PARAMS,
    CLASS_NAMES,
    Param("login.gnns", int, 5, "GNNs whose disagreement is the uncertainty", at_least=2, search=Range(2, 5)),
    Param(
        "login.share",
        float,
        0.1,
        "Of the training nodes, those that are asked about",
        above=0,
        at_most=1,
        search=Range(0.05, 0.3),
    ),
    Param(
        "login.cosine",
        float,
        0.1,
        "After a wrong answer, edges under it are dropped",
        at_least=-1,
        at_most=1,
        search=Range(0, 0.5),
    ),
    *with_defaults(BACKBONE_PARAMS, _GNN),
]

METHOD = language_method(
    "A generator's second opinion on a GNN's most uncertain training nodes",
    PARAMS,
    [
        *tuned_encoder_stages("text"),
        Stage(
            "uncertainty",
            f"{_STAGES}:find_uncertainty",
            reads=["backbone", "login.gnns"],
            data=["edges", "labels"],
            inputs=["read_text"],
            cost=lambda config, info: backbone_cost(config, info).repeated(config["login.gnns"]),
        ),
        Stage(
            "consult",
            f"{_STAGES}:consult",
            reads=["generator", "prompt", "encoder.model", "encoder.tokens", "login.share"],
            data=["edges", "labels", "texts"],
            inputs=["tune_text", "uncertainty"],
            uses_metric=False,
            cost=lambda config, info: reading_cost(
                config, "generator", config["login.share"] * training_nodes(config, info), more_tokens=400
            ),
        ),
        Stage(
            "gnn",
            f"{_STAGES}:train_last_gnn",
            reads=["backbone", "login.cosine"],
            data=["edges", "labels"],
            inputs=["read_text", "consult"],
            cost=backbone_cost,
        ),
    ],
    f"{_STAGES}:new_node",
    backbone_problems,
)
