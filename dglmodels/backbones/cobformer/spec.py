from __future__ import annotations

from collections.abc import Iterator

from dglmodels.backbones.cost import Workload
from dglmodels.backbones.spec import HEADS, LAYERS, BackboneSpec, heads_problems
from dglmodels.spec.config import Config
from dglmodels.spec.method import DataInfo
from dglmodels.spec.params import Param, Range


def _problems(section: str, params: Config, info: DataInfo) -> Iterator[str]:
    yield from heads_problems(section, params, info)
    if params["parts"] > info.nodes:
        yield f"{section}.parts = {params['parts']} is more than the graph's {info.nodes} nodes"


SPEC = BackboneSpec(
    params=[
        LAYERS,
        HEADS,
        Param("parts", int, 112, "CoBFormer's METIS parts", at_least=1, search=Range(16, 256, log=True)),
        Param("label_share", float, 0.7, "CoBFormer's λ", above=0, at_most=1, search=Range(0.5, 1)),
        Param("sharpness", float, 0.3, "CoBFormer's τ", above=0, search=Range(0.1, 1)),
    ],
    defaults={"width": 64, "lr": 1e-2, "epochs": 500},
    workload=lambda params: Workload(layers=params["layers"], hops=params["layers"], products=8, whole_graph=True),
    problems=_problems,
    attends_to_all_nodes=True,
    has_own_loss=True,
)
