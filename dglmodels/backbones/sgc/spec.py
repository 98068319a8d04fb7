from __future__ import annotations

from dglmodels.backbones.cost import Workload
from dglmodels.backbones.spec import ORDER, BackboneSpec

SPEC = BackboneSpec(
    params=[ORDER],
    workload=lambda params: Workload(layers=1, hops=params["order"], smooths_outputs=True),
    takes_dense_adjacency=True,
)
