"""Moving the centres until a kernel regression on them labels the real training nodes.

Means alone fail where classes differ along other directions than those in which nodes vary most, and where a node's
neighbours are of other classes. The regression stands in for a network, since it has a closed form.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import cycle
from math import ceil

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dglmodels.data.scaling import Matrix
from dglmodels.kernels.optimizer import Group, Optimizer
from dglmodels.nn.block import Block
from dglmodels.nn.features import Features, as_features
from dglmodels.nn.layers import affine
from dglmodels.training.labels import LabelledRows
from dglmodels.training.loop import Trainer
from dglmodels.training.phase import Phase
from dglmodels.training.problem import Problem

_STEP = 0.02
"""The length by which a step moves a centre, as a share of the centres' usual length."""
_SHARPNESS_LR = 0.05
_INTERCEPT = 0.1
_FEWEST_IN_A_BATCH, _NEIGHBOURS_IN_A_BATCH = 256, 4096
_KEPT_BATCHES = 8


class KernelRegression(nn.Module):
    """Outputs k(H, X') (k(X', X') + λI)⁻¹ Y' for real rows H, where the centres X' [1, N', d] keep their lengths.

    The inner product divides each feature by its size among the centres, much as Adam does with its gradient.
    """

    def __init__(self, centres: Tensor, y: Tensor, classes: int, is_linear: bool) -> None:
        super().__init__()
        self._is_linear, self._penalty = is_linear, 3 if is_linear else 1
        self._lengths = centres.norm(dim=2, keepdim=True)
        self._targets = F.one_hot(y, classes)[None].float() - 1 / classes
        self.directions = nn.Parameter(centres.clone())
        self.log_sharpness = nn.Parameter(centres.new_full((1, 1, 1), 2))

    @property
    def centres(self) -> Tensor:
        centres: Tensor = F.normalize(self.directions, dim=2) * self._lengths
        return centres

    def forward(self, rows: Features, squared_rows: Features) -> Tensor:
        x = self.centres
        weights = (x.square().mean(1, keepdim=True) * x.shape[2] + 0.01).rsqrt()  # [1, 1, d]
        weights = weights / (x.square() * weights).sum(2).mean().clamp(min=1e-12)
        weighted = (x * weights).mT
        own_lengths = ((x.square() * weights).sum(2, keepdim=True) + _INTERCEPT).sqrt()  # [1, N', 1]
        row_lengths = (affine(squared_rows, weights.mT, None, torch.float32) + _INTERCEPT).sqrt()

        def kernel(products: Tensor, lengths: Tensor) -> Tensor:
            if self._is_linear:
                return products + _INTERCEPT
            both = lengths * own_lengths.mT
            return both * torch.exp(2 * ((products + _INTERCEPT) / both - 1))

        among_centres = kernel(affine(x, weighted, None, torch.float32), own_lengths)
        ridge = self._penalty * torch.eye(x.shape[1], device=x.device)
        coefficients = torch.linalg.solve(among_centres + ridge, self._targets)
        to_centres = kernel(affine(rows, weighted, None, torch.float32), row_lengths)
        return affine(to_centres, coefficients, None, torch.float32) * self.log_sharpness.exp()


def fitted_centres(
    trainer: Trainer,
    problem: Problem,
    one_hop: Matrix,
    centres: Tensor,
    y: Tensor,
    is_linear: bool,
    steps: Sequence[int],
) -> Iterator[Tensor]:
    """The centres [N', d] after each stretch of `steps`. The regression reads `one_hop`, ÂX, and a hop follows it."""
    trainer, train, device = trainer.scratch(), problem.labels.train, problem.graph.device
    members, unit = trainer.runtime.members, float(centres.square().sum(1).mean().sqrt()) or 1
    regression = KernelRegression(centres[None] / unit, y, problem.outputs, is_linear)
    nodes, rng = train.rows[0].cpu().numpy(), members.rng(members.seeds[0], "batches")
    neighbours = 1 + np.diff(problem.graph.adjacency.indptr)[nodes].mean()
    batch_size = max(_FEWEST_IN_A_BATCH, _NEIGHBOURS_IN_A_BATCH / neighbours)
    batches = np.array_split(rng.permutation(len(nodes)), ceil(len(nodes) / batch_size))
    turns = cycle(range(len(batches)))

    @lru_cache(_KEPT_BATCHES)
    def inputs_of(batch: int) -> tuple[Block, Features, Features, LabelledRows]:
        field = problem.graph.around(nodes[batches[batch]], hops=1)
        rows = one_hop[field.nodes] / np.float32(unit)
        squared = rows.power(2) if sp.issparse(rows) else np.square(rows)
        labelled = LabelledRows.all_of(train.y[:, torch.from_numpy(batches[batch])], train.learning_task)
        return field.layers[0], as_features(rows, device), as_features(squared, device), labelled

    def losses() -> Iterator[Tensor]:
        block, rows, squared_rows, labelled = inputs_of(next(turns))
        yield labelled.loss(block.smooth(regression(rows, squared_rows)))

    groups = (
        Group([regression.directions], _STEP / problem.inputs**0.5),
        Group([regression.log_sharpness], _SHARPNESS_LR),
    )
    phase = Phase(Optimizer(*groups), losses, replayable=False)
    for count in steps:
        trainer.train(regression, [phase], count)
        yield regression.centres[0].detach() * unit
