"""The optimisation: each epoch draws a stretch of an expert's training, and steps X' and the student's rate."""

from __future__ import annotations

from dataclasses import dataclass, fields

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dglmodels.condensation.snapshots import Snapshots, snapshot_steps
from dglmodels.kernels.optimizer import Group, Optimizer, PerMember
from dglmodels.methods.sfgc.fast import unrolled_loss
from dglmodels.methods.sfgc.model import Trajectories
from dglmodels.spec.config import construct
from dglmodels.spec.output import Output
from dglmodels.task import Pack
from dglmodels.training.phase import Phase

_RATE_LR, _RATE_MOMENTUM = 1e-6, 0.5
_SNAPSHOTS = 10


@dataclass(frozen=True, kw_only=True)
class SfgcConfig:
    epochs: int
    student_steps: int
    student_lr: PerMember
    feature_lr: PerMember
    keep: str


def match_trajectories(pack: Pack) -> list[Output]:
    config, members = construct(SfgcConfig, pack.section("sfgc")), pack.members

    def stacked(stage: str, name: str) -> Tensor:
        return torch.stack([inputs[stage][name] for inputs in pack.inputs])

    unit, y = stacked("experts", "unit")[:, :, None], stacked("start", "y")
    x, rate = (
        nn.Parameter(stacked("start", "x") / unit),
        nn.Parameter(members.tensor(config.student_lr)[:, None, None].clone()),
    )
    one_hot = F.one_hot(y, pack.labels.classes).float()
    experts = [inputs["experts"] for inputs in pack.inputs]
    drawn = {field.name: torch.stack([own[field.name][0] for own in experts]).float() for field in fields(Trajectories)}

    def draw(epoch: int) -> None:
        for member, (seed, own) in enumerate(zip(members.seeds, experts)):
            stretch = members.rng(seed, "stretch", epoch).integers(len(own["first_start"]))
            for name, tensor in drawn.items():
                tensor[member] = own[name][int(stretch)]

    def losses() -> list[Tensor]:
        return [unrolled_loss(x, one_hot, rate, config.student_steps, Trajectories(**drawn))]

    no_edges = torch.eye(y.shape[1], device=pack.device).repeat(len(y), 1, 1)
    snapshots = Snapshots(lambda step: (no_edges, x * unit), y, snapshot_steps(config.keep, config.epochs, _SNAPSHOTS))
    optimizer = Optimizer(Group([x], config.feature_lr), Group([rate], _RATE_LR, rule="sgd", momentum=_RATE_MOMENTUM))
    phase = snapshots.taken_in(Phase(optimizer, losses, prepare=draw))
    histories = pack.trainer.train(nn.ModuleList([nn.ParameterList([x, rate]), snapshots]), [phase], config.epochs)
    graphs, steps = snapshots.best(pack.trainer, pack.problem)
    return [
        history.as_output(vars(graph), {"kept_step": step}) for graph, step, history in zip(graphs, steps, histories)
    ]
