from __future__ import annotations

from dglmodels.backbones.cost import Workload
from dglmodels.backbones.spec import LAYERS, SWITCHES, BackboneSpec

SPEC = BackboneSpec(
    params=[LAYERS, *SWITCHES],
    workload=lambda params: Workload(layers=params["layers"], hops=params["layers"], products=2),
    can_sample=True,
)
