from __future__ import annotations

from dglmodels.backbones.cost import Workload
from dglmodels.backbones.spec import LAYERS, ORDER, BackboneSpec

SPEC = BackboneSpec(
    params=[LAYERS, ORDER],
    workload=lambda params: Workload(layers=params["layers"], hops=params["order"], products=params["order"]),
    takes_dense_adjacency=True,
)
