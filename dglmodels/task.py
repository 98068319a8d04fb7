"""What a stage function receives: only the parameters, inputs and data that its stage declares."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from dglmodels.adapters.inputs import GraphInput
from dglmodels.data.scaling import Scaling
from dglmodels.nn.features import Features, to_dense
from dglmodels.nn.graph import Graph
from dglmodels.nn.weights import Weights
from dglmodels.spec.config import section
from dglmodels.training.labels import LabelledRows, Labels
from dglmodels.training.loop import Trainer
from dglmodels.training.problem import Problem


class PackData(Protocol):
    """The source of a pack's data and inputs. Asking for a part that the stage does not declare is an error."""

    def graph(self) -> Graph: ...

    def features(self) -> Features: ...

    def scaling(self) -> Scaling: ...

    def text(self) -> Tensor: ...

    def texts(self) -> Sequence[str]: ...

    def shard(self) -> tuple[int, int]: ...

    def labels(self) -> Labels: ...

    def visible_nodes(self) -> np.ndarray | None: ...

    def inputs(self, member: int) -> dict[str, Weights]: ...


class Pack:
    """Tasks of one stage that train as one model. Its tensors have a member axis."""

    def __init__(self, trainer: Trainer, member_params: Sequence[dict[str, Any]], data: PackData) -> None:
        self.trainer, self.runtime = trainer, trainer.runtime
        self.members, self.device = self.runtime.members, self.runtime.members.device
        self._member_params, self._data = member_params, data

    @property
    def tasks(self) -> list[Task]:
        return [Task(self, member, params) for member, params in enumerate(self._member_params)]

    def section(self, name: str) -> dict[str, Any]:
        """The parameters under `name`, by the rest of their names. One in which the members differ is a tuple."""
        sections = [section(params, name) for params in self._member_params]
        by_name = {key: tuple(each[key] for each in sections) for key in sections[0]}
        return {key: values[0] if values.count(values[0]) == len(values) else values for key, values in by_name.items()}

    @cached_property
    def inputs(self) -> list[dict[str, Weights]]:
        """For each member, the tensors of its earlier stages. Members that share a task share its tensors."""
        return [self._data.inputs(member) for member in range(len(self.members))]

    @property
    def graph(self) -> Graph:
        return self._data.graph()

    @property
    def x(self) -> Features:
        return self._data.features()

    @property
    def scaling(self) -> Scaling:
        """How `x` was normalised."""
        return self._data.scaling()

    @property
    def text(self) -> Tensor:
        """[N, D], possibly in half precision. It must not be written to."""
        return self._data.text()

    @property
    def texts(self) -> Sequence[str]:
        return self._data.texts()

    @property
    def shard(self) -> tuple[int, int]:
        """Its number from 0, and how many there are."""
        return self._data.shard()

    @cached_property
    def labels(self) -> Labels:
        return self._data.labels()

    @property
    def has_read_labels(self) -> bool:
        return "labels" in vars(self)

    @cached_property
    def problem(self) -> Problem:
        return Problem(self.graph, self.x, self.labels)

    @property
    def visible_nodes(self) -> np.ndarray | None:
        """In the inductive setting, the only nodes that training may see. Otherwise None."""
        return self._data.visible_nodes()


class Task:
    """One stage of one cell. Its data comes as ordinary tensors, without a member axis."""

    def __init__(self, pack: Pack, member: int, params: dict[str, Any]) -> None:
        self.pack, self.device, self.seed = pack, pack.device, pack.members.seeds[member]
        self.params = params
        """By dotted name. A parameter that names a class in a user's file is that class."""
        self._member = member

    def section(self, name: str) -> dict[str, Any]:
        """The parameters under `name`, by the rest of their names."""
        return section(self.params, name)

    @property
    def inputs(self) -> dict[str, Weights]:
        return self.pack.inputs[self._member]

    @property
    def graph(self) -> Any:
        """The DGLGraph that a backbone gets: with self-loops, and for features on this task's device."""
        from dglmodels.adapters.dgl_graph import dgl_serves

        graph = GraphInput.of(self.pack.graph.block, has_loops=True, is_normalized=False, device=self.device)
        structure = graph.dgl(is_fast=False, does_all=not dgl_serves(self.device))
        if (weights := graph.weights()) is not None:
            structure.edata["weight"] = weights
        return structure

    @property
    def features(self) -> Tensor:
        return to_dense(self.pack.x)[0].clone()

    @property
    def text(self) -> Tensor:
        return self.pack.text.to(torch.float32, copy=True)

    @property
    def texts(self) -> Sequence[str]:
        return self.pack.texts

    @property
    def shard(self) -> tuple[int, int]:
        return self.pack.shard

    def own_nodes(self, nodes: int) -> np.ndarray:
        """Of so many, those of its shard."""
        number, count = self.shard
        return np.array_split(np.arange(nodes), count)[number]

    @property
    def classes(self) -> int:
        return self.pack.labels.classes

    @property
    def train(self) -> tuple[Tensor, Tensor]:
        """The training nodes and their labels."""
        return self._own(self.pack.labels.train)

    @property
    def val(self) -> tuple[Tensor, Tensor]:
        return self._own(self.pack.labels.val)

    def score(self, logits: Tensor) -> dict[str, float]:
        """Validation and test scores of logits [N, C]. This is a stage's only way to test labels."""
        for_all_members = logits.detach().to(self.device).expand(len(self.pack.members), -1, -1)
        return self.pack.labels.score(for_all_members)[self._member]

    def _own(self, labelled: LabelledRows) -> tuple[Tensor, Tensor]:
        return labelled.rows[self._member], labelled.y[self._member]
