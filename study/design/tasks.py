"""Tasks: a stage of a cell, under a key that hashes all that its result depends on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

from dglmodels.spec.config import Config
from dglmodels.spec.method import Stage
from study.data.dataset import Dataset
from study.data.embeddings import TextSettings
from study.design.code import CodeReader, StageCode
from study.design.configuration import Configuration
from study.design.own_models import OwnModels
from study.digest import digest
from study.parcel import DataSpec, LabelSpec, Pause, PlannedTask
from study.usercode.models import OwnModel

_NODES_IN_A_SHARD, _MOST_SHARDS = 512, 128


@dataclass(frozen=True, slots=True)
class Cell:
    """One configuration at one seed."""

    seed: int
    tasks: tuple[PlannedTask, ...]
    dataset: Dataset

    @property
    def keys(self) -> dict[str, str]:
        return {task.name: task.key for task in self.tasks}


class TaskMaker:
    """Makes each distinct task once."""

    def __init__(self, own_models: OwnModels, precision: str) -> None:
        self._own_models, self._precision = own_models, precision
        self._tasks: dict[str, PlannedTask] = {}
        self._code = CodeReader()
        self.sources: dict[str, str] = {"the precision": precision}
        """A fingerprint of each piece of code and data in use, by a name that a user would know."""

    def cell(
        self, configuration: Configuration, seed: int, analyses: bool = True, pauses: Mapping[str, int] | None = None
    ) -> Cell:
        """`pauses` has, by stage, the epoch after which it stops. Later stages then build on its unfinished result."""
        made: dict[str, PlannedTask] = {}
        on_unfinished: set[str] = set()
        for stage in configuration.stages:
            if stage.analysis and not analyses:
                continue
            inputs = {name: task for source in stage.inputs for name, task in made.items() if task.stage == source}
            if any(source.pause or source.stage in on_unfinished for source in inputs.values()):
                on_unfinished.add(stage.name)
            for shard in _shards(stage, configuration.dataset.info.nodes):
                task = self.task(configuration, stage, seed, inputs, shard)
                if pauses and stage.name in pauses:
                    task = _paused(task, stage, pauses[stage.name], keeps_state=stage.name not in on_unfinished)
                made[task.name] = task
        return Cell(seed, tuple(made.values()), configuration.dataset)

    def task(
        self,
        configuration: Configuration,
        stage: Stage,
        seed: int,
        inputs: Mapping[str, PlannedTask],
        shard: tuple[int, int] | None = None,
    ) -> PlannedTask:
        config, dataset = configuration.params, configuration.dataset
        params = {name: value for name, value in config.items() if stage.uses(name)}
        code = self._stage_code(configuration, stage)
        models = {name: self._own_model(params[name]) for name in configuration.own_models if name in params}
        text = TextSettings.of(config, self._precision) if stage.reads_text(config) else None
        data = _data_spec(configuration, stage, seed, text)
        measured = config["analysis.cost"] and not stage.analysis
        own_seed = seed if stage.seeded else 0
        input_keys = {name: task.key for name, task in inputs.items()}

        keyed_params = self._keyed_params(configuration, params, models)
        same_in_a_pack = (stage.name, stage.function, code.fingerprint, self._precision, measured, data.same_in_a_pack)
        key = digest(same_in_a_pack, keyed_params, own_seed, data.split, input_keys, shard)
        if key in self._tasks:
            return self._tasks[key]

        self.sources[f"the data {dataset.label}"] = dataset.content
        for part in data.arrays.keys() & {"directions", "weights"}:
            self.sources[f"the edge {part} of {dataset.label}"] = data.arrays[part]
        if text:
            self.sources[f"the embedding of {dataset.label} by {text.label}"] = dataset.text_key(text)
        fixed_params = {name: value for name, value in keyed_params.items() if name not in (stage.varies or ())}
        can_share_a_pack = (
            stage.varies is not None
            and not (stage.alone and stage.alone(config))
            and not measured
            and all(self._own_models.can_be_packed(model.name) for model in models.values())
            and not any(task.function_code or (task.own_models and task.alone) for task in inputs.values())
        )
        obstacles = (self._own_models.gpu_obstacle(configuration.section_of(name), dataset.info) for name in models)
        self._tasks[key] = PlannedTask(
            key=key,
            stage=stage.name,
            function=stage.function,
            params=params | {name: found.value for name, found in configuration.references.items() if name in params},
            seed=own_seed,
            inputs=input_keys,
            data=data,
            function_code=code.user_code,
            own_models=models,
            # Inputs from tasks with one pack key have tensors of one size.
            pack_key=digest(same_in_a_pack, fixed_params, {name: task.pack_key for name, task in inputs.items()}),
            takes_pack=stage.varies is not None,
            alone=not can_share_a_pack,
            gpu=stage.gpu and not any(obstacles),
            measured=measured,
            depth=1 + max((task.depth for task in inputs.values()), default=0),
            cost=stage.cost(config, dataset.info).repeated(1 / shard[1] if shard else 1) if stage.cost else None,
            shard=shard,
        )
        return self._tasks[key]

    def _keyed_params(
        self, configuration: Configuration, params: Config, models: Mapping[str, OwnModel]
    ) -> dict[str, Any]:
        """A value that chooses code counts with that code."""
        keyed = {**params, **{name: model.identity for name, model in models.items()}}
        for name, module_of in configuration.method.module_choosers.items():
            if name in params:
                fingerprint = self._code.of_module(module_of(params[name]))
                self.sources[f"the built-in code for {name}={params[name]}"] = fingerprint
                keyed[name] = keyed[name], fingerprint
        for name in params.keys() & configuration.references.keys():
            keyed[name] = self.sources[f"{name}={params[name]}"] = digest(configuration.references[name].identity)
        return keyed

    def _stage_code(self, configuration: Configuration, stage: Stage) -> StageCode:
        code = self._code.of_stage(configuration.method, stage)
        self.sources[f"the code of {configuration.method.name}'s stage {stage.name}"] = code.fingerprint
        return code

    def _own_model(self, name: str) -> OwnModel:
        model: OwnModel = self._own_models.find(name)
        if model.home:
            self.sources[f"the code of {model.home}"] = model.fingerprint
        return model


def _shards(stage: Stage, nodes: int) -> list[tuple[int, int] | None]:
    """They depend on the data alone, so that keys are the same on any cluster."""
    count = min(ceil(nodes / _NODES_IN_A_SHARD), _MOST_SHARDS) if stage.sharded else 1
    return [(number, count) for number in range(count)] if count > 1 else [None]


def _paused(task: PlannedTask, stage: Stage, epoch: int, keeps_state: bool) -> PlannedTask:
    """A task that is timed trains in one piece."""
    epochs = task.params.get(stage.epochs or "", 0)
    if epoch >= epochs or task.measured:
        return task
    return replace(
        task,
        key=digest(task.key, epoch),
        pack_key=digest(task.pack_key, epoch),
        cost=task.cost and task.cost.repeated(epoch / epochs),
        pause=Pause(epoch, task.key),
        keeps_state=keeps_state,
    )


def _data_spec(configuration: Configuration, stage: Stage, seed: int, text: TextSettings | None) -> DataSpec:
    params, dataset = configuration.params, configuration.dataset
    arrays: dict[str, Any] = {part: dataset.digests.get(part) for part in stage.data}
    info, has_edges, has_features = dataset.info, "edges" in arrays, "features" in arrays
    direction = params["data.direction"] if has_edges else None
    normalize = params["data.normalize"] if has_features else None
    is_inductive = params.get("data.setting") == "inductive"
    reads_own_features = has_features and params["data.features"] == "given"
    features_follow_split = (reads_own_features and info.empty_values > 0) or (normalize == "columns" and is_inductive)
    needs_split = "labels" in arrays or (has_edges and is_inductive) or features_follow_split
    split = dataset.split_spec(params, seed) if needs_split else None
    labels = None
    if "labels" in arrays:
        labels = LabelSpec(info.learning_task, configuration.metric if stage.uses_metric else None, info.positive_class)

    if "text" in arrays:
        arrays["text"] = dataset.text_key(text)
    if has_features and not reads_own_features:
        arrays["features"] = dataset.text_key(text)
    if has_edges and params.get("data.edge_weights"):
        arrays["weights"] = dataset.digests["weights"]
    elif has_edges and direction != "undirected":
        arrays["directions"] = dataset.digests["directions"]
    if split:
        arrays["labels"] = dataset.digests["labels"]
    scales_by_own_split = normalize in ("standard", "columns") and len(info.stored_splits) == 1
    if scales_by_own_split or (split and split.kind == "given"):
        arrays["roles"] = dataset.digests["roles"]
    declared = tuple(sorted(stage.data))
    return DataSpec(
        declared, arrays, normalize, direction, has_edges and is_inductive, features_follow_split, split, labels
    )
