from __future__ import annotations

from dglmodels.condensation.spec import condensing_method
from dglmodels.spec.config import Config
from dglmodels.spec.costs import training_nodes
from dglmodels.spec.method import Cost, DataInfo, Stage
from dglmodels.spec.params import Param, Range, per_member_names
from dglmodels.spec.usual_params import epochs, learning_rate

PARAMS = [
    epochs("gcond.epochs", 600, "Fresh SGCs to match"),
    Param("gcond.outer_steps", int, 20, "Matching steps for each", at_least=1, search=Range(1, 30)),
    Param("gcond.inner_steps", int, 15, "The SGC's training steps between them", at_least=0, search=Range(0, 30)),
    learning_rate("gcond.feature_lr", 1e-4, "Learning rate of the features"),
    learning_rate("gcond.structure_lr", 1e-4, "Learning rate of the edge model"),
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


def _cost(config: Config, info: DataInfo) -> Cost:
    nodes, inner = config["distill.nodes"], config["gcond.inner_steps"]
    step = Cost(
        flops=6 * 128 * nodes * (128 * nodes + 2 * info.features),
        values=1500 * nodes**2 + info.features * (nodes * (10 + 2 * inner) + 4 * training_nodes(config, info)),
        calls=200 + 8 * inner,
        memory=4000 * nodes**2 + 4 * info.nodes * info.features,
    )
    return step.repeated(config["gcond.epochs"] * config["gcond.outer_steps"])


_MATCH = Stage(
    "distill",
    "dglmodels.methods.gcond.stages:match_gradients",
    reads=["distill.nodes", "gcond"],
    varies=per_member_names(PARAMS),
    cost=_cost,
    epochs="gcond.epochs",
    uses_metric=False,
)

METHOD = condensing_method("Condensation by matching an SGC's gradients", [_MATCH], PARAMS)
