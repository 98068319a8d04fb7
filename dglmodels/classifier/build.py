"""A new classifier from its backbone's section of the parameters."""

from __future__ import annotations

from dglmodels.backbones.build import build_backbone
from dglmodels.classifier.model import Classifier, Head
from dglmodels.nn.runtime import Runtime
from dglmodels.spec.config import Config
from dglmodels.training.problem import Problem


def new_classifier(runtime: Runtime, problem: Problem, params: Config) -> Classifier:
    return classifier_of(runtime, problem.inputs, problem.outputs, params, problem.graph.is_two_way)


def classifier_of(runtime: Runtime, inputs: int, outputs: int, params: Config, two_way: bool = False) -> Classifier:
    has_head = params.get("head", True)
    width = params["width"] if has_head else outputs
    backbone = build_backbone(runtime, inputs, width, params, two_way)
    return Classifier(backbone, Head(runtime, width, outputs, params["dropout"]) if has_head else None)
