from __future__ import annotations

from dglmodels.backbones.cost import Workload
from dglmodels.backbones.spec import LAYERS, BackboneSpec

SPEC = BackboneSpec(
    params=[LAYERS],
    defaults={"width": 64, "lr": 1e-3, "dropout": 0.2, "epochs": 500, "layers": 8, "weight_decay": 0.01},
    workload=lambda params: Workload(layers=params["layers"], hops=params["layers"], products=4, whole_graph=True),
    attends_to_all_nodes=True,
)
