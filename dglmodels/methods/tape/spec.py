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
from dglmodels.spec.method import Stage
from dglmodels.spec.params import FILE, Param, with_defaults

_STAGES = "dglmodels.methods.tape.stages"
_GNN = {
    "backbone.layers": 4,
    "backbone.width": 128,
    "backbone.norm": "batch",
    "backbone.dropout": 0.0,
    "backbone.input_dropout": 0.0,
    "backbone.lr": 0.01,
    "backbone.weight_decay": 0.0,
    "backbone.patience": 50,
}

PARAMS = [
    *GENERATOR_PARAMS,
    CLASS_NAMES,
    Param("tape.rankings", str, None, "A CSV file of rankings, in place of the generator's", refers_to=FILE),
    *TUNED_ENCODER_PARAMS,
    *with_defaults(BACKBONE_PARAMS, _GNN),
]

METHOD = language_method(
    "GNNs on fine-tuned texts, and on a generator's explanations and rankings",
    PARAMS,
    [
        Stage(
            "answers",
            f"{_STAGES}:answer",
            reads=["generator", "prompt", "tape"],
            data=["texts"],
            seeded=False,
            sharded=True,
            cost=lambda config, info: reading_cost(config, "generator", info.nodes, more_tokens=150),
        ),
        *tuned_encoder_stages("text"),
        *tuned_encoder_stages("answers", ["answers"]),
        Stage(
            "gnns",
            f"{_STAGES}:train_gnns",
            reads=["backbone"],
            data=["edges", "labels"],
            inputs=["answers", "read_text", "read_answers"],
            cost=lambda config, info: backbone_cost(config, info).repeated(3),
        ),
    ],
    f"{_STAGES}:new_node",
    backbone_problems,
)
