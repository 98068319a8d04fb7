from __future__ import annotations

from dglmodels.backbones.cost import Workload
from dglmodels.backbones.spec import BackboneSpec
from dglmodels.spec.params import Param

SPEC = BackboneSpec(
    params=[Param("args.*", object, None, "Keyword arguments of your own module")],
    workload=lambda params: Workload(layers=2, hops=2, whole_graph=True, dense_features=True),
)
