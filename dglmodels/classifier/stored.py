"""A classifier as a stage's output, and as a later stage's input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from dglmodels.backbones.build import build_backbone
from dglmodels.classifier.predictor import Predictor
from dglmodels.classifier.readout import Readout
from dglmodels.nn.members import Members
from dglmodels.nn.runtime import Runtime
from dglmodels.nn.weights import Weights, member_weights, with_prefix
from dglmodels.spec.config import Config, section
from dglmodels.spec.output import Output
from dglmodels.task import Pack, Task
from dglmodels.training.labels import Labels
from dglmodels.training.learning_task import Calibration
from dglmodels.training.log import History
from dglmodels.training.problem import Problem


def scored_outputs(model: Predictor, problem: Problem, histories: Sequence[History]) -> list[Output]:
    """Each member's weights, curves and scores, for a model that is not yet calibrated."""
    return calibrated_outputs(model(problem.graph, problem.x), problem.labels, model.weights(), histories)


def calibrated_outputs(
    outputs: Tensor, labels: Labels, weights: Sequence[Weights], histories: Sequence[History]
) -> list[Output]:
    """Calibrates a trained model by its outputs [M, N, C], scores it, and stores the calibration with its weights."""
    calibration = labels.calibration(outputs)
    scores = labels.score(calibration(outputs) if calibration else outputs)
    stored = with_prefix("calibration", vars(calibration)) if calibration else {}
    return [
        history.as_output({**weights[member], **member_weights(stored, member, len(histories))}, scores[member])
        for member, history in enumerate(histories)
    ]


def load_predictor(
    runtime: Runtime, inputs: int, outputs: int, params: Config, weights: Weights, two_way: bool = False
) -> Predictor:
    """`params` are the backbone's section."""
    readout, calibration = section(weights, "readout"), section(weights, "calibration")
    backbone = build_backbone(runtime, inputs, params["width"] if readout else outputs, params, two_way)
    backbone.load_state_dict(section(weights, "backbone"))
    return Predictor(
        backbone,
        Readout.from_weights(readout) if readout else None,
        Calibration(**calibration) if calibration else None,
    )


def input_backbone(task: Task) -> Predictor:
    """The model that the stage `backbone` trained for one task of a pack, as a pack of one."""
    alone, problem = Runtime(Members([task.seed], device=task.device)), task.pack.problem
    params, weights = task.section("backbone"), task.inputs["backbone"]
    return load_predictor(alone, problem.inputs, problem.outputs, params, weights, problem.graph.is_two_way)


def stored_model(task: Task) -> Predictor:
    """The model that the task's earlier stages trained, as a pack of one."""
    runtime, problem = Runtime(task.pack.members), task.pack.problem
    return load_predictor(
        runtime, problem.inputs, problem.outputs, backbone_params(task), stored_weights(task), problem.graph.is_two_way
    )


def backbone_params(source: Task | Pack) -> dict[str, Any]:
    return source.section("backbone") or source.section("evaluate") | {"is_evaluator": True, "head": False}


def stored_weights(task: Task) -> dict[str, Tensor]:
    """The backbone, the readout and the calibration, each from the last stage that has one."""
    parts: dict[str, Weights] = {"backbone": {}, "readout": {}, "calibration": {}}
    for tensors in task.inputs.values():
        for part in parts:
            parts[part] = section(tensors, part) or parts[part]
    return {name: tensor for part, weights in parts.items() for name, tensor in with_prefix(part, weights).items()}
