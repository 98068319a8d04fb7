"""A classifier as a stage's output, and as a later stage's input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from dglmodels.backbones.build import build_backbone
from dglmodels.classifier.predictor import Predictor
from dglmodels.classifier.readout import Readout
from dglmodels.nn.runtime import Runtime
from dglmodels.nn.weights import Weights, with_prefix
from dglmodels.spec.config import Config, section
from dglmodels.spec.output import Output
from dglmodels.task import Task
from dglmodels.training.log import History
from dglmodels.training.problem import Problem


def scored_outputs(model: Predictor, problem: Problem, histories: Sequence[History]) -> list[Output]:
    """Each member's weights, curves and scores."""
    scores = problem.labels.score(model(problem.graph, problem.x))
    return list(map(History.as_output, histories, model.weights(), scores))


def load_predictor(runtime: Runtime, inputs: int, outputs: int, params: Config, weights: Weights) -> Predictor:
    """`params` are the backbone's section."""
    readout = section(weights, "readout")
    backbone = build_backbone(runtime, inputs, params["width"] if readout else outputs, params)
    backbone.load_state_dict(section(weights, "backbone"))
    return Predictor(backbone, Readout.from_weights(readout) if readout else None)


def stored_model(task: Task) -> Predictor:
    """The model that the task's earlier stages trained, as a pack of one."""
    runtime, problem = Runtime(task.pack.members), task.pack.problem
    return load_predictor(runtime, problem.inputs, problem.outputs, backbone_params(task), stored_weights(task))


def backbone_params(task: Task) -> dict[str, Any]:
    return task.section("backbone") or task.section("evaluate")


def stored_weights(task: Task) -> dict[str, Tensor]:
    """The backbone and the readout, each from the last stage that has one."""
    parts: dict[str, Weights] = {"backbone": {}, "readout": {}}
    for tensors in task.inputs.values():
        for part in parts:
            parts[part] = section(tensors, part) or parts[part]
    return with_prefix("backbone", parts["backbone"]) | with_prefix("readout", parts["readout"])
