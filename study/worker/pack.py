"""The Pack that a stage function receives, built from planned tasks. This file is part of every task's key."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from safetensors.torch import load
from torch import Tensor

from dglmodels.data.scaling import Scaling
from dglmodels.kernels.capture import Capture
from dglmodels.kernels.hardware import has_bfloat16
from dglmodels.nn.features import Features
from dglmodels.nn.graph import Graph
from dglmodels.nn.members import Members
from dglmodels.nn.runtime import Runtime
from dglmodels.nn.weights import Weights, join_weights
from dglmodels.spec.model_names import is_library_layer
from dglmodels.task import Pack
from dglmodels.training.labels import Labels
from dglmodels.training.loop import Checkpoints, Trainer
from study.parcel import DataSpec, Parcel, PlannedTask, stage_of
from study.store.records import PREDICTIONS
from study.worker.data import DataCache


def build_pack(
    parcel: Parcel,
    cache: DataCache,
    device: torch.device,
    precision: str,
    checkpoints: Checkpoints | None,
    capture: Capture,
) -> Pack:
    """One Pack for the whole parcel. Call it inside `running(task.user_code)`."""
    tasks = parcel.tasks
    dtype = torch.bfloat16 if precision == "fast" and has_bfloat16(device) else torch.float32
    members = Members([task.seed for task in tasks], stream=tasks[0].stage, device=device)
    pause = tasks[0].pause.epoch if tasks[0].pause else None
    trainer = Trainer(Runtime(members, dtype), checkpoints, capture, pause)
    return Pack(trainer, [_params_with_classes(task) for task in tasks], _DeclaredData(parcel, cache, device))


def _params_with_classes(task: PlannedTask) -> dict[str, Any]:
    """A library's layer stays a name, which tells that it is to be stacked."""
    classes = {name: model.load() for name, model in task.own_models.items() if not is_library_layer(model.name)}
    return {**task.params, **classes}


class _DeclaredData:
    def __init__(self, parcel: Parcel, cache: DataCache, device: torch.device) -> None:
        self._parcel, self._cache, self._device = parcel, cache, device
        self._inputs: dict[str, Weights] = {}

    def graph(self) -> Graph:
        return self._cache.graph(self._spec("edges"), self._device)

    def features(self) -> Features:
        return self._cache.features(self._spec("features"), self._device)

    def scaling(self) -> Scaling:
        return self._cache.scaling(self._spec("features"))

    def text(self) -> Tensor:
        return self._cache.text(self._spec("text"), self._device)

    def texts(self) -> Sequence[str]:
        return self._cache.texts(self._spec("texts"))

    def shard(self) -> tuple[int, int]:
        return self._parcel.tasks[0].shard or (0, 1)

    def labels(self) -> Labels:
        spec = self._spec("labels")
        y, splits = self._cache.y(spec), [self._cache.split(task.data) for task in self._parcel.tasks]
        assert spec.split and spec.labels
        return Labels(y, splits, spec.split.seed is None, self._device, *spec.labels)

    def visible_nodes(self) -> np.ndarray | None:
        spec = self._spec("edges")
        return self._cache.split(spec).train if spec.inductive else None

    def inputs(self, member: int) -> dict[str, Weights]:
        shards = defaultdict(list)
        for name, key in self._parcel.tasks[member].inputs.items():
            shards[stage_of(name)].append(self._input(key))
        return {stage: parts[0] if len(parts) == 1 else join_weights(parts) for stage, parts in shards.items()}

    def _input(self, key: str) -> Weights:
        if key not in self._inputs:
            stored = load(bytes(self._parcel.inputs[key]))
            self._inputs[key] = {
                name: tensor.to(self._device) for name, tensor in stored.items() if name != PREDICTIONS
            }
        return self._inputs[key]

    def _spec(self, part: str) -> DataSpec:
        task = self._parcel.tasks[0]
        if part not in task.data.declared:
            raise ValueError(f"the stage {task.stage!r} uses the {part}, so its `data` must list {part!r}")
        return task.data
