from __future__ import annotations

from dglmodels.language.spec import FROZEN_ENCODER_PARAMS, POOL, language_method, patience, tuning_params
from dglmodels.spec.method import Cost, Stage
from dglmodels.spec.params import Param, Range
from dglmodels.spec.usual_params import dropout

_STAGES = "dglmodels.methods.engine.stages"

PARAMS = [
    *FROZEN_ENCODER_PARAMS,
    Param("engine.projection", int, 384, "k: the width of the side network", at_least=1, search=[64, 128, 384]),
    Param("engine.width", int, 64, "The hidden width of each level's GCN", at_least=1, search=[64, 128, 256]),
    Param("engine.layers", int, 2, "Its layers", at_least=1, search=Range(1, 3)),
    dropout("engine.dropout", 0.5),
    Param("engine.subgraph", str, "walk", "A walk of 64 steps with restarts, or two hops", choices=("walk", "hops")),
    *tuning_params("engine", lr=5e-4, decay=1e-4, passes=200, batch_size=256),
    patience("engine.patience", 30),
]

_SIDE_NETWORK = Stage(
    "side_network",
    f"{_STAGES}:train_side_network",
    reads=["engine"],
    data=["edges", "labels"],
    inputs=[POOL.name],
    cost=lambda config, info: Cost(flops=1e7 * info.nodes * config["engine.epochs"], memory=2e4 * info.nodes),
)

METHOD = language_method(
    "A side network on a frozen encoder's layers", PARAMS, [POOL, _SIDE_NETWORK], f"{_STAGES}:new_node"
)
