from __future__ import annotations

from dglmodels.backbones.cost import Workload
from dglmodels.backbones.spec import LAYERS, ORDER, BackboneSpec

SPEC = BackboneSpec(
    params=[LAYERS, ORDER],
    workload=lambda params: Workload(layers=params["layers"], hops=params["order"], smooths_outputs=True),
    takes_dense_adjacency=True,
)
