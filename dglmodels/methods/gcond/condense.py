"""Gradient matching: the edges and the features take turns, against a fresh classifier in every epoch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dglmodels.condensation.small_graph import synthetic_labels
from dglmodels.condensation.snapshots import Snapshots, snapshot_steps
from dglmodels.kernels.optimizer import Group, Optimizer, PerMember
from dglmodels.methods.gcond.matched import Matched, MatchedGnn, MatchedSgc
from dglmodels.nn.features import feature_rows, to_dense
from dglmodels.nn.graph import normalize_dense
from dglmodels.nn.members import Members
from dglmodels.spec.output import Output
from dglmodels.task import Pack
from dglmodels.training.phase import Phase
from dglmodels.training.problem import Problem

_STRUCTURE_EPOCHS, _FEATURE_EPOCHS = 10, 40
_SNAPSHOTS = 10


@dataclass(frozen=True, kw_only=True)
class MatchingConfig:
    epochs: int
    outer_steps: int
    inner_steps: int
    feature_lr: PerMember
    structure_lr: PerMember
    keep: str


class LearntEdges(nn.Module):
    """`forward` maps the synthetic features [M, N', d] to A' [M, N', N'], without self-loops."""

    has_replayable_penalty = True

    def penalty(self, adjacency: Tensor, y: Tensor) -> Tensor | float:
        """A term [M] beside the gradients' distance."""
        return 0

    def finished(self, adjacency: Tensor) -> Tensor:
        return adjacency


def condense(pack: Pack, config: MatchingConfig, edges: LearntEdges) -> list[Output]:
    runtime, problem = pack.runtime, pack.problem
    y = synthetic_labels(problem.labels, pack.section("distill")["nodes"])
    x = nn.Parameter(_real_rows(runtime.members, problem, y))
    model = pack.section("distill")["matched"]
    matched: Matched = MatchedSgc(runtime, problem, y) if model == "sgc" else MatchedGnn(runtime, problem, y, model)
    class_sizes = F.one_hot(y, problem.labels.classes).sum(1)
    class_weights = class_sizes / class_sizes.amax(1, keepdim=True)

    def turn(trained: Group, held: Group, epochs: int) -> Phase:
        def prepare(epoch: int) -> None:
            matched.redraw(epoch)
            for group in (trained, held):  # so that nothing is kept for a gradient that is not taken
                for parameter in group.parameters:
                    parameter.requires_grad_(group is trained)

        return snapshots.taken_in(Phase(Optimizer(trained), losses, epochs, prepare, edges.has_replayable_penalty))

    def losses() -> Iterator[Tensor]:
        for step in range(config.outer_steps):
            adjacency = edges(x)
            distances = matched.distances(normalize_dense(adjacency), x, config.inner_steps if step else 0)
            yield (distances * class_weights).sum(1) + edges.penalty(adjacency, y)

    def graph_at(step: int) -> tuple[Tensor, Tensor]:
        with runtime.precision.exact():
            return normalize_dense(edges.finished(edges(x))), x

    snapshots = Snapshots(graph_at, y, snapshot_steps(config.keep, config.epochs, _SNAPSHOTS))
    structure, features = Group(list(edges.parameters()), config.structure_lr), Group([x], config.feature_lr)
    phases = [turn(structure, features, _STRUCTURE_EPOCHS), turn(features, structure, _FEATURE_EPOCHS)]
    histories = pack.trainer.train(nn.ModuleList([edges, nn.ParameterList([x]), snapshots]), phases, config.epochs)
    graphs, steps = snapshots.best(pack.trainer, problem)
    return [
        history.as_output(vars(graph), {"kept_step": step}) for graph, step, history in zip(graphs, steps, histories)
    ]


def _real_rows(members: Members, problem: Problem, y: Tensor) -> Tensor:
    """Features of random training nodes of the classes y [M, N']."""
    train, rows = problem.labels.train, []
    for seed, nodes, classes, wanted in zip(members.seeds, train.rows.cpu(), train.y.cpu(), y.cpu()):
        rng = members.rng(seed, "rows")
        picks = [
            np.resize(rng.permutation(nodes[classes == c].numpy()), int((wanted == c).sum())) for c in wanted.unique()
        ]
        rows.append(to_dense(feature_rows(problem.x, np.concatenate(picks)))[0])
    return torch.stack(rows)
