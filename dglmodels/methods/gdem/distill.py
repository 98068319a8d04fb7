"""Algorithm 1: optimise the synthetic eigenbasis and features in turn, then build the graph."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from dglmodels.condensation.small_graph import SmallGraph
from dglmodels.kernels.optimizer import Group, Optimizer, PerMember
from dglmodels.methods.gdem.fast_losses import HeldProducts, InnerProducts, Losses, RealSummary
from dglmodels.methods.gdem.initial import initial_basis
from dglmodels.methods.gdem.spectrum import Spectrum
from dglmodels.nn.features import SparseFeatures
from dglmodels.spec.config import construct
from dglmodels.spec.output import Output
from dglmodels.task import Pack
from dglmodels.training.log import History
from dglmodels.training.loop import Trainer
from dglmodels.training.phase import Phase
from dglmodels.training.problem import Problem


@dataclass(frozen=True, kw_only=True)
class DistillConfig:
    eigenvectors: PerMember
    low_share: PerMember
    alpha: PerMember
    beta: PerMember
    gamma: PerMember
    epochs: int
    basis_steps: int
    feature_steps: int
    basis_lr: PerMember
    feature_lr: PerMember
    adjacency: str


def distill_graph(pack: Pack) -> list[Output]:
    distinct = {id(inputs["spectrum"]): Spectrum(**inputs["spectrum"]) for inputs in pack.inputs}
    spectra = [distinct[id(inputs["spectrum"])] for inputs in pack.inputs]
    x = torch.stack([inputs["init"]["x"] for inputs in pack.inputs])
    y = torch.stack([inputs["init"]["y"] for inputs in pack.inputs])
    config = construct(DistillConfig, pack.section("distill"))
    graphs, histories = distill(pack.trainer, config, pack.problem, spectra, x, y)

    real_variation, outputs = total_variation(pack.problem), []
    for task, graph, history, own_spectrum in zip(pack.tasks, graphs, histories, spectra):
        nodes, labels = task.train
        classes_in_component = labels[torch.isin(nodes, own_spectrum.nodes)].unique()
        metrics = {name: curve.y[-1] for name, curve in history.curves.items() if name != "loss"}
        metrics["real_total_variation"] = real_variation
        metrics["classes_outside_component"] = len(graph.y.unique()) - len(classes_in_component)
        outputs.append(history.as_output(vars(graph), metrics))
    return outputs


def distill(
    trainer: Trainer, config: DistillConfig, problem: Problem, spectra: Sequence[Spectrum], start: Tensor, y: Tensor
) -> tuple[list[SmallGraph], list[History]]:
    """From initial features `start` [M, N', d] and labels y [M, N'], with one spectrum for each member.

    It is always in float32, since the gradients come near Adam's ε.
    """
    members, size = trainer.runtime.members, y.shape[1]
    counts = [int(count) for count in members.each(config.eigenvectors)]
    if max(counts) > size:
        raise ValueError(f"{size} synthetic nodes cannot hold more than {size} orthogonal eigenvectors")
    chosen = list(map(Spectrum.choose, spectra, counts, members.each(config.low_share)))
    real = RealSummary.of(problem, spectra, chosen, size)
    losses = Losses(real, y)
    bases = [initial_basis(labels, members.rng(seed, "basis")) for labels, seed in zip(y, members.seeds)]
    u = nn.Parameter((torch.stack(bases) * real.is_used[:, None]).contiguous())  # U' [M, N', N']
    x = nn.Parameter(start.clone())  # X' [M, N', d]
    alpha, beta, gamma = members.tensor(config.alpha), members.tensor(config.beta), members.tensor(config.gamma)

    def objective(u: Tensor, products: InnerProducts) -> list[Tensor]:
        """α L_e + β L_d + γ L_o"""
        matching, discrimination = losses.matching(u, products), losses.discrimination(u, products)
        return [alpha * matching + beta * discrimination + gamma * losses.orthogonality(u)]

    def terms() -> dict[str, Tensor]:
        products = InnerProducts.of(x, real)
        smoothness = (adjacency_from_basis(u, real.values, config.adjacency) * products.gram).sum((1, 2))
        return {
            "matching_loss": losses.matching(u, products),
            "discrimination_loss": losses.discrimination(u, products),
            "orthogonality_loss": losses.orthogonality(u),
            "total_variation": 1 - smoothness / products.gram.diagonal(dim1=1, dim2=2).sum(1),
        }

    held = HeldProducts(x, real)
    on_basis = Phase(
        Optimizer(Group([u], config.basis_lr)),
        lambda: objective(u, held.products),
        config.basis_steps,
        prepare=held.refresh,
    )
    on_features = Phase(
        Optimizer(Group([x], config.feature_lr)),
        lambda: objective(u.detach(), InnerProducts.of(x, real)),
        config.feature_steps,
        prepare=held.mark_stale,
    )
    histories = trainer.train(nn.ParameterList([u, x]), [on_basis, on_features], config.epochs, extra_curves=terms)
    adjacency = adjacency_from_basis(u.detach(), real.values, config.adjacency)
    return [SmallGraph(*graph) for graph in zip(adjacency, x.detach(), y)], histories


def adjacency_from_basis(u: Tensor, values: Tensor, form: str) -> Tensor:
    """A' [M, N', N'] from the basis U' and the real eigenvalues Λ. The forms differ where U'U'ᵀ is not I."""
    if form == "filter":  # U' (I - Λ) U'ᵀ, as on the slides
        return (u * (1 - values)[:, None]) @ u.mT
    return torch.eye(u.shape[1], device=u.device) - (u * values[:, None]) @ u.mT  # I - U'ΛU'ᵀ, as in the authors' code


def total_variation(problem: Problem) -> float:
    """tr(Xᵀ (I - Â) X) / tr(Xᵀ X) of the real graph. The divisor makes graphs of different size comparable."""
    x, block = problem.x, problem.graph.block
    if isinstance(x, SparseFeatures):
        matrix = x.matrix.matrix
        return float(1 - (block.normalized.matrix @ matrix).multiply(matrix).sum() / matrix.power(2).sum())
    return float(1 - (block.smooth(x) * x).sum() / x.square().sum())
