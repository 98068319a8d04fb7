from __future__ import annotations

from pathlib import Path

from dglmodels.condensation.published import usual_settings
from dglmodels.condensation.spec import condensing_method, with_published
from dglmodels.methods.gcond.spec import matching_params, matching_stage
from dglmodels.spec.params import Param, Range

_PUBLISHED = Path(__file__).with_name("published.csv")
_USUAL = usual_settings(_PUBLISHED)

PARAMS = [
    *matching_params("sgdd", gnns=200, keep="best"),
    Param(
        "sgdd.transport_weight",
        float,
        _USUAL["sgdd.transport_weight"],
        "ε: the weight of the transport distance to the real structure",
        at_least=0,
        search=Range(1e-12, 1e-3, log=True),
        per_member=True,
    ),
    Param(
        "sgdd.real_nodes",
        int,
        _USUAL["sgdd.real_nodes"],
        "s: so many first nodes stand for the real structure",
        at_least=2,
        at_most=5000,
        search=Range(50, 500),
    ),
    Param(
        "sgdd.smoothness_weight",
        float,
        0.0,
        "The weight of tr(Y'ᵀL'Y'). The authors have 0.1, and GraphSlim's rerun 0",
        at_least=0,
        search=Range(1e-3, 1, log=True),
        per_member=True,
    ),
]

METHOD = condensing_method(
    "Gradient matching, with edges that follow the real structure",
    [matching_stage("sgdd", "dglmodels.methods.sgdd.stages:match_gradients", PARAMS, pair_cost=1.6)],
    PARAMS,
    with_published(_PUBLISHED),
)
