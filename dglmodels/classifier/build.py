"""A new classifier from its backbone's section of the parameters."""

from __future__ import annotations

from dglmodels.backbones.build import build_backbone
from dglmodels.classifier.model import Classifier, Head
from dglmodels.nn.runtime import Runtime
from dglmodels.spec.config import Config
from dglmodels.training.problem import Problem


def new_classifier(runtime: Runtime, problem: Problem, params: Config) -> Classifier:
    has_head = params.get("head", True)
    outputs = params["width"] if has_head else problem.outputs
    backbone = build_backbone(runtime, problem.inputs, outputs, params, problem.graph.is_two_way)
    return Classifier(backbone, Head(runtime, outputs, problem.outputs, params["dropout"]) if has_head else None)
