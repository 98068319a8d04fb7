"""What a model tells the training loop."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from torch import Tensor

from dglmodels.kernels.optimizer import Optimizer, PerMember


@dataclass(frozen=True)
class Phase:
    """An optimiser and its losses. Phases take turns of `epochs` epochs."""

    optimizer: Optimizer
    losses: Callable[[], Iterable[Tensor]]
    """The epoch's losses, each [M], with one optimiser step after each."""
    epochs: int = 1
    prepare: Callable[[int], None] | None = None
    """Work on the host before an epoch, such as shuffling. It must write into tensors that already exist."""
    replayable: bool = True
    """Whether every epoch runs the same kernels on the same shapes, so that a GPU can replay it as a CUDA graph."""


@dataclass(frozen=True)
class Selection:
    """The score that is taken after every epoch. Each member ends with the weights of its first best one."""

    name: str
    score: Callable[[], Tensor]
    sign: int = 1
    """1 if a higher score is better, and -1 if a lower one is."""
    patience: PerMember | None = None
    """A member stops once this many epochs have brought no better score."""


ExtraCurves = Callable[[], Mapping[str, Tensor]]
"""Values [M] by name. They are computed only at the epochs that the curves show."""
