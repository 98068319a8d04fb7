from __future__ import annotations

from dglmodels.language.spec import CLASS_NAMES, FROZEN_ENCODER_PARAMS, POOL, language_method, patience, tuning_params
from dglmodels.spec.method import Cost, Stage
from dglmodels.spec.params import Param, Range

_STAGES = "dglmodels.methods.ofa.stages"

PARAMS = [
    *FROZEN_ENCODER_PARAMS,
    CLASS_NAMES,
    Param("ofa.width", int, 100, "Hidden width", at_least=1, search=[64, 100, 256]),
    Param("ofa.layers", int, 5, "Layers. The target reaches the classes in two", at_least=2, search=Range(3, 6)),
    *tuning_params("ofa", lr=1e-4, decay=0.0, passes=50, batch_size=128),
    patience("ofa.patience", None),
]

_PROMPT_GRAPH = Stage(
    "prompt_graph",
    f"{_STAGES}:train_on_prompt_graphs",
    reads=["encoder", "prompt", "ofa"],
    data=["edges", "labels"],
    inputs=[POOL.name],
    cost=lambda config, info: Cost(flops=5e7 * info.nodes * config["ofa.epochs"], memory=2e4 * info.nodes + 1e9),
)

METHOD = language_method(
    "A GNN that scores embedded class descriptions", PARAMS, [POOL, _PROMPT_GRAPH], f"{_STAGES}:new_node"
)
