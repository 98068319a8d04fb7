"""Tasks: a stage of a cell, under a key that hashes all that its result depends on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from study.data.dataset import Dataset
from study.data.embeddings import TextSettings
from study.design.code import CodeReader, StageCode
from study.design.configuration import Configuration
from study.digest import digest
from study.interface.method import Cost, Stage
from study.interface.params import Config, is_code
from study.usercode.snapshot import UserCode
from study.worker.job import DataSpec, Job


@dataclass(frozen=True, slots=True)
class PlannedTask:
    job: Job
    inputs: tuple[PlannedTask, ...]
    dataset: Dataset
    depth: int
    cost: Cost | None

    @property
    def key(self) -> str:
        return self.job.key


@dataclass(frozen=True, slots=True)
class Cell:
    seed: int
    tasks: tuple[PlannedTask, ...]

    @property
    def keys(self) -> dict[str, str]:
        return {task.job.stage: task.key for task in self.tasks}


class TaskMaker:
    """Makes each distinct task once."""

    def __init__(self, folder: Path, precision: str) -> None:
        self._precision = precision
        self._tasks: dict[str, PlannedTask] = {}
        self._code = CodeReader(folder)
        self.sources: dict[str, str] = {"the precision": precision}
        """A fingerprint of each piece of code and data in use, by a name that a user would know."""

    def cell(self, configuration: Configuration, seed: int, analyses: bool = True) -> Cell:
        made: dict[str, PlannedTask] = {}
        for stage in configuration.stages:
            if analyses or not stage.analysis:
                inputs = {name: made[name] for name in stage.inputs if name in made}
                made[stage.name] = self.task(configuration, stage, seed, inputs)
        return Cell(seed, tuple(made.values()))

    def task(
        self, configuration: Configuration, stage: Stage, seed: int, inputs: Mapping[str, PlannedTask]
    ) -> PlannedTask:
        everything, dataset = configuration.params, configuration.dataset
        params = {name: value for name, value in everything.items() if stage.uses(name)}
        code = self._stage_code(configuration, stage)
        classes = {name: self._class_code(value) for name, value in params.items() if is_code(value)}
        # A user's class counts by its content, wherever its file lies.
        keyed = params | {name: (params[name].rpartition(":")[2], c.fingerprint) for name, c in classes.items()}
        text = TextSettings.of(everything, self._precision) if _reads_text(everything, stage) else None
        data = _data_spec(configuration, stage, seed, text)
        measured = everything["analysis.cost"] and not stage.analysis
        own_seed = seed if stage.seeded else 0
        shared = (stage.name, stage.function, code.fingerprint, self._precision, measured, data.identity)
        key = digest(shared, keyed, own_seed, data.split_seed, {name: task.key for name, task in inputs.items()})
        if key not in self._tasks:
            self.sources[f"the data {dataset.label}"] = digest(dataset.digests)
            if text:
                self.sources[f"the embedding of {dataset.label} by {text.label}"] = dataset.text_key(text)
            alone = stage.varies is None or classes or measured or (stage.alone and stage.alone(everything))
            alone = alone or any(task.job.files for task in inputs.values()) or data.edges_depend_on_seed
            fixed = {name: value for name, value in keyed.items() if name not in (stage.varies or ())}
            # Inputs from tasks that could share a pack have one shape.
            shape = digest(shared, fixed, {name: task.job.shape for name, task in inputs.items()})
            files = {"": code.user_code} | classes if code.user_code else classes
            job = Job(
                key=key,
                stage=stage.name,
                function=stage.function,
                params=params,
                seed=own_seed,
                inputs={name: task.key for name, task in inputs.items()},
                data=data,
                files=files,
                shape=shape,
                takes_pack=stage.varies is not None,
                alone=bool(alone),
                gpu=stage.gpu and (not classes or dgl_has_cuda()),
                measured=measured,
            )
            depth = 1 + max((task.depth for task in inputs.values()), default=0)
            cost = stage.cost(everything, dataset.info) if stage.cost else None
            self._tasks[key] = PlannedTask(job, tuple(inputs.values()), dataset, depth, cost)
        return self._tasks[key]

    def _stage_code(self, configuration: Configuration, stage: Stage) -> StageCode:
        code = self._code.of_stage(configuration.method, stage.function)
        self.sources[f"the code of {configuration.method.name}'s stage {stage.name}"] = code.fingerprint
        return code

    def _class_code(self, value: str) -> UserCode:
        code = self._code.of_class(value)
        self.sources[f"the code of {value.rpartition(':')[0]}"] = code.fingerprint
        return code


def dgl_has_cuda() -> bool:
    return "+cu" in version("dgl")


def _reads_text(params: Config, stage: Stage) -> bool:
    return "text" in stage.data or ("features" in stage.data and params["data.features"] == "text")


def _data_spec(configuration: Configuration, stage: Stage, seed: int, text: TextSettings | None) -> DataSpec:
    params, dataset = configuration.params, configuration.dataset
    arrays: dict[str, Any] = {part: dataset.digests.get(part) for part in stage.data}
    inductive = "edges" in arrays and params["data.setting"] == "inductive"
    normalize = params["data.normalize"] if "features" in arrays else None
    split = params["data.split"] if inductive or "labels" in arrays else None
    if "text" in arrays:
        arrays["text"] = dataset.text_key(text)
    if "features" in arrays and params["data.features"] == "text":
        arrays["features"] = dataset.text_key(text)
    if split:
        arrays["labels"] = dataset.digests["labels"]
    if split == "given" or (normalize == "standard" and "roles" in dataset.digests):
        arrays["roles"] = dataset.digests["roles"]
    seeds = (None, None) if split in (None, "given") else (seed, params["data.test_seed"])
    return DataSpec(tuple(stage.data), arrays, normalize, inductive, split, *seeds)
