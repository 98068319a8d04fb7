from __future__ import annotations

from dglmodels.language.spec import (
    CLASS_NAMES,
    language_method,
    model_params,
    patience,
    reading_cost,
    tuning_params,
)
from dglmodels.spec.method import Cost, Stage
from dglmodels.spec.params import Param

_STAGES = "dglmodels.methods.graphadapter.stages"

PARAMS = [
    *model_params("decoder", "distilbert/distilgpt2", 128),
    Param(
        "decoder.kept_tokens", int, 32, "Tokens of each node whose states are stored", at_least=1, search=[16, 32, 64]
    ),
    CLASS_NAMES,
    *tuning_params("pretrain", lr=1e-4, decay=1e-3, passes=5, batch_size=64, least=0),
    Param("pretrain.tokens", int, 16, "Of those, how many an epoch predicts", at_least=1, search=[4, 8, 16]),
    *tuning_params("adapter", lr=1e-4, decay=1e-3, passes=350, batch_size=100_000),
    patience("adapter.patience", None),
]

METHOD = language_method(
    "A graph adapter on a frozen decoder's states",
    PARAMS,
    [
        Stage(
            "states",
            f"{_STAGES}:read_states",
            reads=["decoder", "prompt"],
            data=["texts"],
            seeded=False,
            sharded=True,
            cost=lambda config, info: reading_cost(config, "decoder", info.nodes / 2, more_tokens=60),
        ),
        Stage(
            "pretrain",
            f"{_STAGES}:pretrain",
            reads=["decoder.model", "pretrain"],
            data=["edges"],
            inputs=["states"],
            seeded=False,
            cost=lambda config, info: Cost(
                flops=1e8 * info.nodes * config["pretrain.tokens"] * config["pretrain.epochs"],
                memory=2e9 + 4e3 * info.nodes * config["decoder.kept_tokens"],
            ),
        ),
        Stage(
            "adapter",
            f"{_STAGES}:fine_tune",
            reads=["adapter"],
            data=["edges", "labels"],
            inputs=["states", "pretrain"],
            cost=lambda config, info: Cost(flops=3e6 * info.nodes * config["adapter.epochs"], memory=2e5 * info.nodes),
        ),
    ],
    f"{_STAGES}:new_node",
)
