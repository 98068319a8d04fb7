"""Tasks as the driver plans them, and on their way to a worker. Importing this loads no torch."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dglmodels.spec.method import Cost
from study.usercode.models import OwnModel
from study.usercode.snapshot import UserCode


class SplitSpec(NamedTuple):
    kind: str
    seed: int | None = None
    """That of a drawn split, or the number of one of several stored ones. None where all seeds have one split."""
    test_seed: int | None = None
    shares: tuple[float, float] = (0, 0)
    sizes: tuple[int, ...] = ()
    """Of one of several stored splits. Only splits of equal sizes can share a pack."""


class LabelSpec(NamedTuple):
    learning_task: str
    metric: str | None
    positive_class: int


class DataSpec(NamedTuple):
    """The data that a task reads."""

    declared: tuple[str, ...]
    arrays: Mapping[str, str]
    """The content key of each stored part that it needs."""
    normalize: str | None
    direction: str | None
    inductive: bool
    features_follow_split: bool
    """Whether the features are filled and scaled by the split's training nodes."""
    split: SplitSpec | None
    labels: LabelSpec | None

    @property
    def same_in_a_pack(self) -> DataSpec:
        """Members may differ in the split's seed, unless their one graph or their features depend on it."""
        if self.split is None or self.inductive or self.features_follow_split:
            return self
        return self._replace(split=self.split._replace(seed=None))


class Pause(NamedTuple):
    epoch: int
    whole_key: str
    """The key of the task that trains to the end, and can go on from this one's state."""


@dataclass(frozen=True, slots=True, kw_only=True)
class PlannedTask:
    """One stage of a cell. Its key hashes all that its result depends on."""

    key: str
    stage: str
    function: str
    params: Mapping[str, Any]
    seed: int
    inputs: Mapping[str, str]
    """The keys of earlier tasks, by their names."""
    data: DataSpec
    function_code: UserCode | None
    """Where the function is a user's."""
    own_models: Mapping[str, OwnModel]
    """For each parameter that names a model from outside this project."""
    pack_key: str
    """Tasks with the same one can train as one pack."""
    takes_pack: bool
    alone: bool
    """Whether its pack holds nothing else."""
    gpu: bool
    """Whether it can use one."""
    measured: bool
    """Whether its time and its peak memory are reported."""
    depth: int
    """The length of the longest chain of tasks that ends with it."""
    cost: Cost | None
    pause: Pause | None = None
    keeps_state: bool = False
    """Whether it is paused on whole inputs. On paused ones, no whole cell could use its state."""

    shard: tuple[int, int] | None = None
    """Where its stage's nodes are dealt among several tasks: its number from 0, and how many there are."""

    @property
    def name(self) -> str:
        """Within its cell."""
        return f"{self.stage}#{self.shard[0] + 1}" if self.shard else self.stage

    @property
    def user_code(self) -> list[UserCode]:
        own = [self.function_code] if self.function_code else []
        return [*own, *(code for model in self.own_models.values() for code in model.codes)]

    @property
    def expected_bytes(self) -> float:
        """Its peak memory, or 0 if its stage declares no cost."""
        return self.cost.memory if self.cost else 0


def stage_of(task_name: str) -> str:
    return task_name.partition("#")[0]


@dataclass(frozen=True)
class Parcel:
    """Tasks for one worker, which deals them into packs."""

    tasks: Sequence[PlannedTask]
    inputs: Mapping[str, Any] = field(default_factory=dict)
    """The bytes of their inputs' tensors, by key."""
    checkpoints: Mapping[str, bytes] = field(default_factory=dict)


Fetch = Callable[[str], Mapping[str, Any]]
"""Gives the arrays of a data set's part, by its content key."""
