"""What travels between the driver and a worker. Importing it loads no torch."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from study.usercode.snapshot import UserCode


@dataclass(frozen=True, slots=True)
class DataSpec:
    declared: tuple[str, ...]
    arrays: Mapping[str, str]
    """The content key of each stored part that it needs."""
    normalize: str | None
    inductive: bool
    split: str | None
    split_seed: int | None
    test_seed: int | None

    @property
    def identity(self) -> object:
        """All but the seed."""
        return sorted(self.declared), self.arrays, self.normalize, self.inductive, self.split, self.test_seed

    @property
    def edges_depend_on_seed(self) -> bool:
        return self.inductive and self.split_seed is not None


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    key: str
    stage: str
    function: str
    params: Mapping[str, Any]
    seed: int
    inputs: Mapping[str, str]
    data: DataSpec
    files: Mapping[str, UserCode]
    """Users' code, by the parameter that names it; the function's own file is under the empty name."""
    shape: str
    """Jobs of one shape can train as one model."""
    takes_pack: bool
    alone: bool
    gpu: bool
    measured: bool


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How a worker computes."""

    device: str = "auto"
    precision: str = "fast"
    threads: int = 1
    gpu_share: float = 1
    capture: bool = True
    """Whether a GPU replays epochs as CUDA graphs."""
    members: int | None = None
    """The most jobs to train as one model. Default: as many as fit on a GPU, and one on a CPU."""
