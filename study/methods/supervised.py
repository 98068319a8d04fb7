"""A backbone with a linear classifier, trained on labels alone."""

from __future__ import annotations

from study.interface.method import Method, Stage
from study.methods.analyses import ANALYSIS_PARAMS, analysis_stages
from study.methods.backbone_params import MODELS, PACKED, backbone_params, backbone_problems, model_defaults
from study.methods.costs import backbone_cost
from study.methods.export_types import model_types

# Of the winners of search_spaces/proxy_purifier/joint-search.yaml, the best on validation nodes over all four settings.
_TUNED = {"dropout": 0.311, "weight_decay": 1.436e-3, "lr": 5.205e-3, "epochs": 200}
BACKBONE_PARAMS = backbone_params("backbone", MODELS, _TUNED)
BACKBONE = Stage(
    "backbone",
    "study.methods.stages.backbone:train_backbone",
    reads=["backbone"],
    varies=[f"backbone.{name}" for name in PACKED],
    alone=lambda config: bool(config.get("backbone.batch_size")),
    cost=backbone_cost,
)

METHOD = Method(
    [*BACKBONE_PARAMS, *ANALYSIS_PARAMS],
    [BACKBONE, *analysis_stages("backbone", ["backbone"])],
    help="A backbone with a linear classifier, trained on labels alone",
    defaults=lambda given, info: model_defaults("backbone", given),
    problems=backbone_problems,
    export="study.methods.stages.exports:model_file",
    export_types=model_types,
)
