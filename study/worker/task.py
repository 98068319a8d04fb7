"""What a stage function receives: only the parameters, inputs and data that its stage declares."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dglmodels.core.features import Features, to_dense
from dglmodels.core.graph import Graph
from dglmodels.core.labels import Labels
from dglmodels.core.members import Members
from dglmodels.core.problem import Problem
from dglmodels.data.features import FeatureRecipe
from study.usercode.loading import attribute
from study.worker.data import DataCache
from study.worker.job import DataSpec, Job

Tensors = Mapping[str, Tensor]


class Pack:
    """Tasks of one shape, with the data in the forms that dglmodels takes."""

    def __init__(
        self, jobs: Sequence[Job], read_input: Callable[[str], Tensors], cache: DataCache, members: Members
    ) -> None:
        self.members, self.device = members, members.device
        self._jobs, self._read_input, self._cache = jobs, read_input, cache
        self._inputs: dict[str, Tensors] = {}

    @property
    def tasks(self) -> list[Task]:
        return [Task(self, job) for job in self._jobs]

    @property
    def graph(self) -> Graph:
        return self._cache.graph(self._spec("edges"), self.device)

    @property
    def x(self) -> Features:
        return self._cache.features(self._spec("features"), self.device)

    @property
    def text(self) -> Tensor:
        """[N, D], possibly in half precision. It must not be written to."""
        return self._cache.text(self._spec("text"), self.device)

    @cached_property
    def labels(self) -> Labels:
        spec = self._spec("labels")
        y, splits = self._cache.y(spec), [self._cache.split(job.data) for job in self._jobs]
        return Labels(y, int(y.max()) + 1, splits, spec.split_seed is None, self.device)

    @cached_property
    def problem(self) -> Problem:
        return Problem(self.graph, self.x, self.labels)

    @property
    def training_pool(self) -> np.ndarray | None:
        """In the inductive setting, the only nodes that training may see."""
        spec = self._spec("edges")
        return self._cache.split(spec).train if spec.inductive else None

    def feature_recipe(self, raw: FeatureRecipe) -> FeatureRecipe:
        return self._cache.recipe(self._spec("features"), raw)

    def input(self, key: str) -> Tensors:
        """Members that share an input share its tensors."""
        if key not in self._inputs:
            self._inputs[key] = {name: tensor.to(self.device) for name, tensor in self._read_input(key).items()}
        return self._inputs[key]

    def _spec(self, part: str) -> DataSpec:
        job = self._jobs[0]
        if part not in job.data.declared:
            raise ValueError(f"the stage {job.stage!r} uses the {part}, so its `data` must list {part!r}")
        return job.data


class Task:
    """One stage of one cell. The data comes as ordinary tensors, without a member axis."""

    def __init__(self, pack: Pack, job: Job) -> None:
        self.pack, self.device, self.seed = pack, pack.device, job.seed
        self._job = job

    @cached_property
    def params(self) -> dict[str, Any]:
        """A parameter that names a class in a user's file is that class."""
        job = self._job
        classes = {name: attribute(c, job.params[name].rpartition(":")[2]) for name, c in job.files.items() if name}
        return {**job.params, **classes}

    def section(self, name: str) -> dict[str, Any]:
        """The parameters under `name`, by the rest of their names."""
        return {key[len(name) + 1 :]: value for key, value in self.params.items() if key.startswith(f"{name}.")}

    @property
    def inputs(self) -> dict[str, Tensors]:
        return {stage: self.pack.input(key) for stage, key in self._job.inputs.items()}

    @property
    def graph(self) -> Any:
        """The DGLGraph, on the CPU: both directions of each edge, and no self-loops."""
        return self.pack.graph.dgl.clone()

    @property
    def features(self) -> Tensor:
        return to_dense(self.pack.x)[0].clone()

    @property
    def text(self) -> Tensor:
        return self.pack.text.to(torch.float32, copy=True)

    @property
    def classes(self) -> int:
        return self.pack.labels.classes

    @property
    def train(self) -> tuple[Tensor, Tensor]:
        """The training nodes and their labels."""
        return self.pack.labels.train.rows[self._index], self.pack.labels.train.classes[self._index]

    @property
    def val(self) -> tuple[Tensor, Tensor]:
        return self.pack.labels.val.rows[self._index], self.pack.labels.val.classes[self._index]

    def score(self, logits: Tensor) -> dict[str, float]:
        """Validation and test scores of logits [N, C]. This is a stage's only way to test labels."""
        return self.pack.labels.score(logits.detach().to(self.device)[None].expand(len(self.pack.tasks), -1, -1))[
            self._index
        ]

    @property
    def _index(self) -> int:
        return [task._job.key for task in self.pack.tasks].index(self._job.key)
