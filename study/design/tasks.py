"""Tasks: a stage of a cell, under a key that hashes all that its result depends on."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from study import fingerprint
from study.data.dataset import Dataset
from study.design.configuration import Configuration
from study.digest import digest
from study.errors import StudyError
from study.fingerprint import Code
from study.interface.method import Cost, Stage
from study.interface.params import is_code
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
        self._folder, self._precision = folder, precision
        self._tasks: dict[str, PlannedTask] = {}
        self._code: dict[str, Code] = {}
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
        classes = {name: self._user_code(value) for name, value in params.items() if is_code(value)}
        # A user's class counts by its content, wherever its file lies.
        keyed = params | {name: (params[name].rpartition(":")[2], c.fingerprint) for name, c in classes.items()}
        data = _data_spec(configuration, stage, seed)
        measured = everything["analysis.cost"] and not stage.analysis
        own_seed = seed if stage.seeded else 0
        shared = (stage.name, stage.function, code.fingerprint, self._precision, measured, data.identity)
        key = digest(shared, keyed, own_seed, data.split_seed, {name: task.key for name, task in inputs.items()})
        if key not in self._tasks:
            self.sources[f"the data {dataset.label}"] = digest(dataset.digests)
            if encoder := everything.get("text.encoder"):
                self.sources[f"the embedding of {dataset.label} by {encoder}"] = dataset.text_key(encoder)
            alone = stage.varies is None or classes or measured or (stage.alone and stage.alone(everything))
            alone = alone or any(task.job.files for task in inputs.values()) or data.edges_depend_on_seed
            fixed = {name: value for name, value in keyed.items() if name not in (stage.varies or ())}
            # Inputs from tasks that could share a pack have one shape.
            shape = digest(shared, fixed, {name: task.job.shape for name, task in inputs.items()})
            files = {name: c.file for name, c in ({"": code} | classes).items() if c.file}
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

    def _stage_code(self, configuration: Configuration, stage: Stage) -> Code:
        module = stage.function.rpartition(":")[0]
        name = module or configuration.method.name
        if name not in self._code:
            ours = fingerprint.of_modules(module, "study.worker.task")
            theirs = configuration.method.code if not module else _installed_module(module)
            self._code[name] = Code(digest(ours.fingerprint, theirs.fingerprint), theirs.file) if theirs else ours
        self.sources[f"the code of {configuration.method.name}'s stage {stage.name}"] = self._code[name].fingerprint
        return self._code[name]

    def _user_code(self, value: str) -> Code:
        file, _, name = value.rpartition(":")
        if file not in self._code:
            self._code[file] = fingerprint.of_user_file(self._folder / Path(file).expanduser())
            self.sources[f"the code of {file}"] = self._code[file].fingerprint
        source = self._code[file].file
        if source and not re.search(rf"\b{name}\b|import \*".encode(), source.sources[source.path.name]):
            raise StudyError(f"{value}: {source.path} defines no {name}")
        return self._code[file]


def dgl_has_cuda() -> bool:
    return "+cu" in version("dgl")


def _installed_module(module: str) -> Code | None:
    """The code of a stage function that lies neither in this project nor in the method's own file."""
    if module.startswith(("study.methods.", "dglmodels.")):
        return None
    spec = find_spec(module)
    if spec is None or spec.origin is None:
        raise StudyError(f"a stage names the module {module}, which cannot be found")
    return fingerprint.of_user_file(Path(spec.origin))


def _data_spec(configuration: Configuration, stage: Stage, seed: int) -> DataSpec:
    params, dataset = configuration.params, configuration.dataset
    arrays: dict[str, Any] = {part: dataset.digests.get(part) for part in stage.data}
    inductive = "edges" in arrays and params["data.setting"] == "inductive"
    normalize = params["data.normalize"] if "features" in arrays else None
    split = params["data.split"] if inductive or "labels" in arrays else None
    if "text" in arrays:
        arrays["text"] = dataset.text_key(params.get("text.encoder"))
    if "features" in arrays and params["data.features"] == "text":
        arrays["features"] = dataset.text_key(params.get("text.encoder"))
    if split:
        arrays["labels"] = dataset.digests["labels"]
    if split == "given" or (normalize == "standard" and "roles" in dataset.digests):
        arrays["roles"] = dataset.digests["roles"]
    return DataSpec(tuple(stage.data), arrays, normalize, inductive, split, None if split in (None, "given") else seed)
