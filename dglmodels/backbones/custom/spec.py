from __future__ import annotations

from dglmodels.backbones.cost import Workload
from dglmodels.backbones.spec import LAYERS, SWITCHES, BackboneSpec
from dglmodels.spec.params import Param, Range

_ARGS = Param("args.*", object, None, "Keyword arguments of your own model, or of a library's layer")
_LOSSES = Param(
    "losses.*",
    float,
    1.0,
    "The weight of a term in your model's `extra_losses`",
    at_least=0,
    search=Range(1e-3, 10, log=True),
)
_STACKED = Param("stacked", bool, False, "Your class is one layer, to be stacked as the built-in ones are")
WITH_A_HEAD = [
    Param("head", bool, True, "A ReLU and a linear classifier follow your module. If not, it returns the logits"),
    Param("hops", int, None, "How far your module looks, for sampling (default 2) or a list of blocks", at_least=1),
]
"""As the switches, these are not offered to an evaluator."""


def _stack_of(*params: Param) -> BackboneSpec:
    return BackboneSpec(
        params=[*params, LAYERS, *SWITCHES],
        workload=lambda params: Workload(layers=params["layers"], hops=params["layers"], whole_graph=True),
        can_sample=True,
    )


OWN_MODULE = BackboneSpec(
    params=[_ARGS, _LOSSES, _STACKED, *WITH_A_HEAD],
    workload=lambda params: Workload(layers=2, hops=2, whole_graph=True),
    can_sample=True,
)
OWN_LAYER = _stack_of(_ARGS, _LOSSES, _STACKED)
LIBRARY_LAYER = _stack_of(_ARGS)
