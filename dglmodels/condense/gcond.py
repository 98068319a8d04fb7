"""GCond (Jin et al., 2022): match the gradients of an SGC on the synthetic graph to those on the real one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dglmodels.condense.small_graph import SmallGraph, synthetic_labels
from dglmodels.core.adam import Adam, Group
from dglmodels.core.dense import matmul
from dglmodels.core.features import feature_rows, to_dense
from dglmodels.core.graph import normalize_dense
from dglmodels.core.layers import Linear, affine
from dglmodels.core.members import Members
from dglmodels.core.problem import Problem
from dglmodels.core.training import History, Phase, train

_STRUCTURE_EPOCHS, _FEATURE_EPOCHS = 10, 40
_WIDTH = 128
_SGC_LR = 0.01


@dataclass(frozen=True, kw_only=True)
class GCondConfig:
    epochs: int = 600
    outer_steps: int = 20
    inner_steps: int = 15
    feature_lr: float = 1e-4
    structure_lr: float = 1e-4
    threshold: float = 0.05


class EdgeModel(nn.Module):
    """A'_ij = sigmoid of an MLP on [x_i; x_j], symmetrised. Its first layer is applied to nodes, not to pairs."""

    def __init__(self, members: Members, inputs: int) -> None:
        super().__init__()
        self.members = members
        self.first = members.uniform((inputs, 2 * _WIDTH), (2 * inputs) ** -0.5)
        self.second, self.last = Linear(members, _WIDTH, _WIDTH, bias=False), Linear(members, _WIDTH, 1)
        self.gains, self.shifts = members.constant((2, 1, _WIDTH), 1), members.constant((2, 1, _WIDTH), 0)

    def forward(self, x: Tensor) -> Tensor:
        size, dtype = x.shape[1], self.members.dtype
        # Over all pairs, the mean and variance of a_i + b_j are the sums of those of a and b.
        ends = affine(x, self.first, None, dtype).float()
        left, right = (ends - ends.mean(1, keepdim=True)).chunk(2, 2)
        scale = self.gains[:, 0] * (left.square() + right.square()).mean(1, keepdim=True).add(1e-5).rsqrt()
        left, right = (left * scale + self.shifts[:, 0]).to(dtype), (right * scale).to(dtype)
        h = self.second((left[:, :, None] + right[:, None]).relu_().flatten(1, 2))
        normed = F.batch_norm(
            h.transpose(0, 1).flatten(1), None, None, self.gains[:, 1].flatten(), self.shifts[:, 1].flatten(), True
        )
        scores = self.last(normed.relu_().unflatten(1, (-1, _WIDTH)).transpose(0, 1)).float().view(-1, size, size)
        adjacency: Tensor = ((scores + scores.mT) / 2).sigmoid() * (1 - torch.eye(size, device=x.device))
        return adjacency


class _Classes:
    """Nodes [M, n] with labels y, in equal blocks of one class each, so that all class gradients are one product.

    A large class takes several blocks, so that padding at most doubles the nodes however uneven the classes are.
    """

    def __init__(self, y: Tensor, classes: int) -> None:
        self.counts = F.one_hot(y, classes).sum(1)
        size = -(-y.shape[1] // classes)
        blocks = -(-self.counts // size)
        number = torch.arange(int(blocks.sum(1).max()), device=y.device).repeat(len(y), 1)
        owner = torch.searchsorted(blocks.cumsum(1), number, right=True).clamp(max=classes - 1)  # [M, blocks]

        def before(amounts: Tensor) -> Tensor:
            return (amounts.cumsum(1) - amounts).gather(1, owner)[:, :, None]

        rank = (number[:, :, None] - before(blocks)) * size + torch.arange(size, device=y.device)
        places = (before(self.counts) + rank).clamp(max=y.shape[1] - 1)
        counts = self.counts.gather(1, owner)[:, :, None]
        self._rows = y.argsort(dim=1, stable=True).gather(1, places.flatten(1))
        self._weights = ((rank < counts) / counts.clamp(min=1))[..., None]
        self._truth = F.one_hot(owner, classes).float()

    def arrange(self, h: Tensor) -> Tensor:
        return h.gather(1, self._rows[:, :, None].expand(-1, -1, h.shape[2]))

    def gradients(self, arranged: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        """For each class, the cross-entropy's gradient by the weight, transposed: [M C, C, d]."""
        logits = matmul(arranged, weight.mT, bias).unflatten(1, self._weights.shape[1:3])
        errors = ((logits.softmax(3) - self._truth[:, :, None]) * self._weights).flatten(0, 1)
        by_block = matmul(errors.mT, arranged.reshape(*errors.shape[:2], -1))
        return matmul(self._truth.mT, by_block.view(*self._truth.shape[:2], -1)).view(-1, *weight.shape[1:])


def gcond(
    members: Members, configs: Sequence[GCondConfig], problem: Problem, size: int
) -> tuple[list[SmallGraph], list[History]]:
    config, labels, width = configs[0], problem.labels, problem.x.shape[2]
    y = synthetic_labels(labels, size)
    x = nn.Parameter(_real_rows(members, problem, y))
    edges = EdgeModel(members, width)
    real, synthetic = _Classes(labels.train.classes, labels.classes), _Classes(y, labels.classes)
    real_inputs = real.arrange(_propagated_training_rows(problem))
    shares = synthetic.counts / synthetic.counts.amax(1, keepdim=True)
    truth = F.one_hot(y, labels.classes).float()
    weight, bias = members.constant((labels.classes, width), 0), members.constant((1, labels.classes), 0)
    sgc = Adam(Group([weight, bias], [_SGC_LR] * len(members)))

    @torch.no_grad()
    def draw_sgc(epoch: int) -> None:
        sgc.reset()
        draws = [
            members.rng(seed, "sgc", epoch).random((labels.classes, width + 1), np.float32) for seed in members.seeds
        ]
        drawn = (2 * torch.from_numpy(np.stack(draws)) - 1) * width**-0.5
        weight.copy_(drawn[:, :, 1:])
        bias.copy_(drawn[:, None, :, 0])

    @torch.no_grad()
    def train_sgc(h: Tensor) -> None:
        for _ in range(config.inner_steps):
            errors = torch.baddbmm(bias, h, weight.mT).softmax(2).sub_(truth).div_(size)
            sgc.descend([torch.bmm(errors.mT, h), errors.sum(1, keepdim=True)])

    def losses() -> Iterator[Tensor]:
        for step in range(config.outer_steps):
            smoothing = normalize_dense(edges(x))
            h = matmul(smoothing @ smoothing, x)
            if step:
                train_sgc(h)
            current = weight.detach(), bias.detach()
            ours, theirs = synthetic.gradients(synthetic.arrange(h), *current), real.gradients(real_inputs, *current)
            norms = (ours.square().sum(2) * theirs.square().sum(2)).clamp(min=1e-30).sqrt()
            cosines = (ours * theirs).sum(2) / (norms + 1e-6)
            yield ((1 - cosines).sum(1).view_as(shares) * shares).sum(1)

    phases = [
        Phase(Adam(Group(edges.parameters(), [c.structure_lr for c in configs])), losses, _STRUCTURE_EPOCHS, draw_sgc),
        Phase(Adam(Group([x], [c.feature_lr for c in configs])), losses, _FEATURE_EPOCHS, draw_sgc),
    ]
    histories = train(members, nn.ModuleList([edges, nn.ParameterList([x])]), phases, config.epochs)
    with members.exact():
        adjacency = edges(x)
        adjacency *= adjacency >= members.values([c.threshold for c in configs])[:, None, None]
    return [SmallGraph(*graph) for graph in zip(normalize_dense(adjacency), x.detach(), y)], histories


def _real_rows(members: Members, problem: Problem, y: Tensor) -> Tensor:
    """Features of random training nodes of the classes y [M, N']."""
    train, rows = problem.labels.train, []
    for seed, nodes, classes, wanted in zip(members.seeds, train.rows.cpu(), train.classes.cpu(), y.cpu()):
        rng = members.rng(seed, "rows")
        picks = [
            np.resize(rng.permutation(nodes[classes == c].numpy()), int((wanted == c).sum())) for c in wanted.unique()
        ]
        rows.append(to_dense(feature_rows(problem.x, np.concatenate(picks)))[0])
    return torch.stack(rows)


def _propagated_training_rows(problem: Problem) -> Tensor:
    """The training nodes' rows of Â²X, [M, n, d]."""
    view = problem.training(2)
    h = to_dense(view.x)
    for block in view.graph.blocks(2):
        h = block.smooth(h)
    return h[0][view.targets.rows]
