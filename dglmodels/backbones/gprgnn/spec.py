from __future__ import annotations

from dglmodels.backbones.cost import Workload
from dglmodels.backbones.spec import FILTER_TRAINING, LAYERS, ORDER, BackboneSpec

SPEC = BackboneSpec(
    params=[LAYERS, ORDER, *FILTER_TRAINING],
    defaults={"order": 10},
    workload=lambda params: Workload(layers=params["layers"], hops=params["order"], smooths_outputs=True),
    takes_dense_adjacency=True,
)
