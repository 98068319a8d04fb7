"""Between tasks and dglmodels: configurations in, outputs out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from dglmodels.backbones.base import BackboneConfig
from dglmodels.core.training import History
from dglmodels.predictor import Predictor
from study.interface.output import Curve, Output
from study.worker.task import Pack, Task


def backbone_config(task: Task) -> BackboneConfig:
    settings = task.section("backbone") or task.section("evaluate")
    args = {name.removeprefix("args."): settings.pop(name) for name in list(settings) if name.startswith("args.")}
    return BackboneConfig(**settings, args=args)


def model_weights(task: Task) -> dict[str, Any]:
    """A later stage's readout replaces the backbone's own classifier."""
    weights: dict[str, Any] = {}
    for tensors in task.inputs.values():
        if any(name.startswith("readout.") for name in tensors):
            weights = {name: value for name, value in weights.items() if not name.startswith("readout.")}
        weights |= {name: value for name, value in tensors.items() if name.startswith(("backbone.", "readout."))}
    return weights


def stored_model(pack: Pack) -> Predictor:
    configs, weights = [backbone_config(task) for task in pack.tasks], [model_weights(task) for task in pack.tasks]
    return Predictor.from_weights(pack.members, configs, pack.x.shape[2], pack.labels.classes, weights)


def trained(history: History, tensors: Mapping[str, Any], metrics: Mapping[str, float] | None = None) -> Output:
    best = {"best_epoch": history.best_epoch} if history.best_epoch else {}
    return Output(
        metrics={**(metrics or {}), **best},
        tensors=tensors,
        curves={name: Curve(*curve) for name, curve in history.curves.items()},
        failure=f"diverged: the loss is not finite from epoch {history.diverged_at}" if history.diverged_at else None,
    )


def scored(pack: Pack, model: Predictor, histories: list[History]) -> list[Output]:
    scores = pack.labels.score(model(pack.graph, pack.x))
    return [trained(*member) for member in zip(histories, model.weights(), scores)]
