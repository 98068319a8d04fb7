"""Backbones by name."""

from __future__ import annotations

from collections.abc import Sequence

from dglmodels.backbones.base import Backbone, BackboneConfig
from dglmodels.backbones.chebnet import ChebNet
from dglmodels.backbones.cobformer import CoBFormer
from dglmodels.backbones.custom import Custom
from dglmodels.backbones.difformer import DIFFormer
from dglmodels.backbones.gat import GAT
from dglmodels.backbones.gcn import GCN
from dglmodels.backbones.gin import GIN
from dglmodels.backbones.mlp import MLP
from dglmodels.backbones.polynomial import APPNP, GPRGNN, SGC, BernNet
from dglmodels.backbones.sage import GraphSAGE
from dglmodels.core.members import Members

BACKBONES: dict[str, type[Backbone]] = {
    "gcn": GCN,
    "sage": GraphSAGE,
    "gat": GAT,
    "gin": GIN,
    "mlp": MLP,
    "sgc": SGC,
    "appnp": APPNP,
    "chebnet": ChebNet,
    "bernnet": BernNet,
    "gprgnn": GPRGNN,
    "difformer": DIFFormer,
    "cobformer": CoBFormer,
}


def build_backbone(members: Members, configs: Sequence[BackboneConfig], inputs: int, outputs: int) -> Backbone:
    model = configs[0].model
    return (BACKBONES[model] if isinstance(model, str) else Custom)(members, configs, inputs, outputs)
