from __future__ import annotations

from collections.abc import Iterator
from math import ceil

from dglmodels.backbones.cost import Workload
from dglmodels.backbones.spec import HEADS, LAYERS, BackboneSpec, heads_problems
from dglmodels.spec.config import Config
from dglmodels.spec.method import DataInfo
from dglmodels.spec.params import Param, Range

_PARTS, _LARGEST_PART = 112, 256


def _defaults_by_size(info: DataInfo) -> dict[str, int]:
    """Attention within a part is quadratic, so parts must not grow with the graph."""
    parts = ceil(info.nodes / _LARGEST_PART)
    return {"parts": parts} if parts > _PARTS else {}


def _problems(section: str, params: Config, info: DataInfo) -> Iterator[str]:
    yield from heads_problems(section, params, info)
    if params["parts"] > info.nodes:
        yield f"{section}.parts = {params['parts']} is more than the graph's {info.nodes} nodes"


SPEC = BackboneSpec(
    params=[
        LAYERS,
        HEADS,
        Param(
            "parts",
            int,
            _PARTS,
            f"CoBFormer's METIS parts; by default of at most {_LARGEST_PART} nodes",
            at_least=1,
            search=Range(16, 256, log=True),
        ),
        Param("label_share", float, 0.7, "CoBFormer's λ", above=0, at_most=1, search=Range(0.5, 1)),
        Param("sharpness", float, 0.3, "CoBFormer's τ", above=0, search=Range(0.1, 1)),
    ],
    defaults={"width": 64, "lr": 1e-2, "epochs": 500},
    defaults_by_size=_defaults_by_size,
    workload=lambda params: Workload(layers=params["layers"], hops=params["layers"], products=8, whole_graph=True),
    problems=_problems,
    attends_to_all_nodes=True,
    has_own_loss=True,
)
