from __future__ import annotations

from dglmodels.backbones.cost import Workload
from dglmodels.backbones.spec import HEADS, LAYERS, SWITCHES, BackboneSpec, heads_problems
from dglmodels.spec.config import Config


def _workload(params: Config) -> Workload:
    layers = params["layers"]
    return Workload(layers=layers, hops=layers, products=2, values_per_edge=4 + 2 * params["heads"])


SPEC = BackboneSpec(params=[LAYERS, *SWITCHES, HEADS], workload=_workload, problems=heads_problems, can_sample=True)
