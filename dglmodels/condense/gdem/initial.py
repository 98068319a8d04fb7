"""Where distillation starts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from dglmodels.backbones.base import BackboneConfig
from dglmodels.core.adam import Adam, Group
from dglmodels.core.graph import normalize_dense
from dglmodels.core.labels import Targets
from dglmodels.core.members import Members
from dglmodels.core.problem import Problem
from dglmodels.core.training import History, Phase, train
from dglmodels.supervised import Classifier, fit


@dataclass(frozen=True, kw_only=True)
class InitConfig:
    mlp_epochs: int = 100
    mlp_lr: float = 0.05
    mlp_weight_decay: float = 5e-4
    mlp_dropout: float = 0.0
    epochs: int = 200
    lr: float = 5e-3
    weight_decay: float = 0.05


def initial_features(
    members: Members, configs: Sequence[InitConfig], problem: Problem, y: Tensor
) -> tuple[Tensor, list[History]]:
    """Features [M, N', d] that a perceptron, trained on the real training nodes, assigns to the labels y [M, N']."""
    size, width = y.shape[1], problem.x.shape[2]
    perceptrons = [
        BackboneConfig(
            model="mlp", epochs=c.mlp_epochs, lr=c.mlp_lr, weight_decay=c.mlp_weight_decay, dropout=c.mlp_dropout
        )
        for c in configs
    ]
    mlp = Classifier(members, perceptrons, width, problem.labels.classes, head=False)
    fit(mlp, problem, select=False)  # the distilled graph owes nothing to labels outside the training split
    mlp.requires_grad_(False)
    x = members.uniform((size, width), (6 / (size + width)) ** 0.5)
    targets = Targets.of_all_rows(y)
    optimizer = Adam(Group([x], [c.lr for c in configs], [c.weight_decay for c in configs]))
    phase = Phase(optimizer, lambda: [targets.loss(mlp(problem.graph, x))])
    histories = train(members, nn.ParameterList([x]), [phase], configs[0].epochs)
    return x.detach(), histories


def initial_basis(y: Tensor, rng: np.random.Generator) -> Tensor:
    """Laplacian eigenvectors [N', N'], lowest first, of a block model with one block for each class in y."""
    block = y.cpu().numpy()
    inside = 1 / len(np.unique(block))
    chance = np.where(block[:, None] == block, inside, inside / 3)
    upper = torch.from_numpy(np.triu(rng.random(chance.shape) < chance, 1)).double()
    vectors: Tensor = torch.linalg.eigh(-normalize_dense((upper + upper.T)[None])[0]).eigenvectors
    return vectors.to(y.device, torch.float32)
