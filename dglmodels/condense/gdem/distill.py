"""Algorithm 1: optimise the synthetic eigenbasis and features in turn, then build the graph."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from dglmodels.condense.gdem.initial import initial_basis
from dglmodels.condense.gdem.losses import Losses, RealTargets, inner_products
from dglmodels.condense.gdem.spectrum import Spectrum
from dglmodels.condense.small_graph import SmallGraph
from dglmodels.core.adam import Adam, Group
from dglmodels.core.features import SparseFeatures
from dglmodels.core.members import Members
from dglmodels.core.problem import Problem
from dglmodels.core.training import History, Phase, train


@dataclass(frozen=True, kw_only=True)
class DistillConfig:
    eigenvectors: int
    low_share: float = 0.8
    alpha: float = 0.05
    beta: float = 1e-5
    gamma: float = 0.5
    epochs: int = 1500
    basis_steps: int = 10
    feature_steps: int = 15
    basis_lr: float = 5e-4
    feature_lr: float = 5e-4
    adjacency: str = "laplacian"
    """`laplacian` is I - U'ΛU'ᵀ, as in the authors' code; `filter` is U'(I - Λ)U'ᵀ, as on the slides."""


def distill(
    members: Members,
    configs: Sequence[DistillConfig],
    problem: Problem,
    spectra: Sequence[Spectrum],
    features: Tensor,
    y: Tensor,
) -> tuple[list[SmallGraph], list[History]]:
    """From initial features [M, N', d] and labels [M, N']. Always in float32: the gradients come near Adam's ε."""
    config, size = configs[0], y.shape[1]
    if any(c.eigenvectors > size for c in configs):
        raise ValueError(f"{size} synthetic nodes cannot hold more than {size} orthogonal eigenvectors")
    chosen = [spectrum.choose(c.eigenvectors, c.low_share) for spectrum, c in zip(spectra, configs)]
    real = RealTargets.of(problem, spectra, chosen, size)
    losses = Losses(real, y)
    starts = [initial_basis(labels, members.rng(seed, "basis")) for labels, seed in zip(y, members.seeds)]
    u, x = nn.Parameter((torch.stack(starts) * real.used[:, None]).contiguous()), nn.Parameter(features.clone())
    alpha, beta, gamma = (members.values([getattr(c, name) for c in configs]) for name in ("alpha", "beta", "gamma"))
    products = inner_products(x.detach(), real)
    stale = True

    def total(u: Tensor, products: Tensor) -> list[Tensor]:
        matching, discrimination = losses.matching(u, products), losses.discrimination(u, products)
        return [alpha * matching + beta * discrimination + gamma * losses.orthogonality(u)]

    def before_basis_step(epoch: int) -> None:
        nonlocal stale
        if stale:
            products.copy_(inner_products(x.detach(), real))
        stale = False

    def before_feature_step(epoch: int) -> None:
        nonlocal stale
        stale = True

    def adjacency() -> Tensor:
        if config.adjacency == "filter":
            return (u * (1 - real.values)[:, None]) @ u.mT
        return torch.eye(size, device=u.device) - (u * real.values[:, None]) @ u.mT

    def terms() -> dict[str, Tensor]:
        current = inner_products(x, real)
        gram = current[:, :, :size]
        return {
            "matching_loss": losses.matching(u, current),
            "discrimination_loss": losses.discrimination(u, current),
            "orthogonality_loss": losses.orthogonality(u),
            "total_variation": 1 - (adjacency() * gram).sum((1, 2)) / gram.diagonal(dim1=1, dim2=2).sum(1),
        }

    on_basis, on_features = Group([u], [c.basis_lr for c in configs]), Group([x], [c.feature_lr for c in configs])
    phases = [
        Phase(Adam(on_basis), lambda: total(u, products), config.basis_steps, before_basis_step),
        Phase(
            Adam(on_features),
            lambda: total(u.detach(), inner_products(x, real)),
            config.feature_steps,
            before_feature_step,
        ),
    ]
    histories = train(members, nn.ParameterList([u, x]), phases, config.epochs, watch=terms)
    return [SmallGraph(*graph) for graph in zip(adjacency().detach(), x.detach(), y)], histories


def total_variation(problem: Problem) -> float:
    """tr(Xᵀ (I - Â) X) / tr(Xᵀ X) of the real graph. The divisor makes graphs of different size comparable."""
    x, block = problem.x, problem.graph.block
    if isinstance(x, SparseFeatures):
        matrix = x.matrix.matrix
        return float(1 - (block.normalized.matrix @ matrix).multiply(matrix).sum() / matrix.power(2).sum())
    return float(1 - (block.smooth(x) * x).sum() / x.square().sum())
