from __future__ import annotations

from pathlib import Path

from dglmodels.condensation.published import usual_settings
from dglmodels.condensation.spec import condensing_method, with_published
from dglmodels.spec.config import Config
from dglmodels.spec.costs import training_nodes
from dglmodels.spec.method import Cost, DataInfo, Stage
from dglmodels.spec.params import Param, Range
from dglmodels.spec.usual_params import epochs

_PUBLISHED = Path(__file__).with_name("published.csv")
_USUAL = usual_settings(_PUBLISHED)


def _hop_weight(name: str, about: str) -> Param:
    return Param(name, float, _USUAL[name], about, search=Range(-0.3, 0.9))


PARAMS = [
    _hop_weight("gecc.own_weight", "w₀: the weight of X"),
    _hop_weight("gecc.one_hop_weight", "w₁: the weight of ÂX"),
    _hop_weight("gecc.two_hop_weight", "w₂: the weight of Â²X"),
    Param(
        "gecc.fuzziness",
        float,
        _USUAL["gecc.fuzziness"],
        "m: near 1, a node belongs to one centre",
        above=1,
        search=Range(1.05, 2),
    ),
    epochs("gecc.steps", 300, "The most steps of a clustering"),
    Param("gecc.restarts", int, 50, "Clusterings, of which the best is kept", at_least=1, search=Range(1, 100)),
]


def _cost(config: Config, info: DataInfo) -> Cost:
    train = training_nodes(config, info)
    memberships = config["gecc.restarts"] * config["distill.nodes"] * train / info.classes
    inner_size = min(train / info.classes, 2 * info.features)
    step = Cost(
        exact_flops=4 * memberships * inner_size,
        values=40 * memberships,
        calls=25 * info.classes,
        memory=16 * train * info.features + 64 * memberships / info.classes,
    )
    return step.repeated(config["gecc.steps"] / 2)


_CLUSTER = Stage(
    "distill", "dglmodels.methods.gecc.stages:cluster", reads=["distill.nodes", "gecc"], cost=_cost, uses_metric=False
)

METHOD = condensing_method(
    "Fuzzy centres of each class's propagated features", [_CLUSTER], PARAMS, with_published(_PUBLISHED)
)
