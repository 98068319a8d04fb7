"""How a classifier is trained."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf

from dglmodels.kernels.optimizer import Group, Optimizer, PerMember
from dglmodels.nn.runtime import Runtime
from dglmodels.spec.config import Config, construct, section
from dglmodels.training.schedule import scheduled


@dataclass(frozen=True, kw_only=True)
class FitConfig:
    """What a section does not have is None."""

    lr: PerMember
    weight_decay: PerMember
    epochs: int
    patience: PerMember | None = None
    optimizer: str | None = None
    schedule: str | None = None
    warmup: int | None = None
    clip: PerMember | None = None
    label_smoothing: PerMember | None = None
    loss_weights: Mapping[str, float] | None = None
    batch_size: int | None = None
    """Training nodes in a step, each with at most `fanout` sampled neighbours. None is the whole graph."""
    fanout: int | None = None

    @staticmethod
    def of(params: Config) -> FitConfig:
        """From a backbone's section of the parameters."""
        return construct(FitConfig, {**params, "loss_weights": section(params, "losses")})

    def new_optimizer(self, runtime: Runtime, *groups: Group) -> Optimizer:
        members, clip = runtime.members, None
        if self.clip is not None:
            clip = members.tensor(tuple(limit or inf for limit in members.each(self.clip)))
        schedule = scheduled(runtime.clock, self.schedule or "constant", self.warmup or 0, self.epochs)
        return Optimizer(*groups, rule=self.optimizer or "adam", clip=clip, schedule=schedule)
