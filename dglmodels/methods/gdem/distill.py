"""Algorithm 1: optimise the synthetic eigenbasis and features in turn, then build the graph."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dglmodels.condensation.small_graph import SmallGraph
from dglmodels.condensation.snapshots import Snapshots, snapshot_steps
from dglmodels.kernels.optimizer import Group, Optimizer, PerMember
from dglmodels.methods.gdem.basis import adjacency_from_basis, block_model_basis, nearest_basis
from dglmodels.methods.gdem.fast_losses import HeldProducts, InnerProducts, Losses, RealSummary
from dglmodels.methods.gdem.spectrum import Spectrum
from dglmodels.methods.gdem.variation import small_variation
from dglmodels.spec.config import construct
from dglmodels.spec.output import Output
from dglmodels.task import Pack
from dglmodels.training.log import History
from dglmodels.training.loop import Trainer
from dglmodels.training.phase import Phase
from dglmodels.training.problem import Problem

_SNAPSHOTS = 4


@dataclass(frozen=True, kw_only=True)
class DistillConfig:
    start: str
    keep: str
    eigenpairs: int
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
    config = construct(DistillConfig, pack.section("distill"))
    distinct = {id(inputs["spectrum"]): Spectrum(**inputs["spectrum"]) for inputs in pack.inputs}
    spectra = [distinct[id(inputs["spectrum"])] for inputs in pack.inputs]
    starts = [inputs.get("centres") or inputs["init"] for inputs in pack.inputs]
    x, y = torch.stack([start["x"] for start in starts]), torch.stack([start["y"] for start in starts])
    graphs, steps, histories = distill(pack.trainer, config, pack.problem, spectra, x, y)

    outputs = []
    for task, graph, step, history, own_spectrum in zip(pack.tasks, graphs, steps, histories, spectra):
        nodes, labels = task.train
        classes_in_component = labels[torch.isin(nodes, own_spectrum.nodes)].unique()
        metrics = {name: curve.y[-1] for name, curve in history.curves.items() if name != "loss"}
        metrics["kept_step"] = step
        metrics["total_variation"] = float(small_variation(graph.adjacency, graph.x @ graph.x.T))
        metrics["classes_outside_component"] = len(graph.y.unique()) - len(classes_in_component)
        outputs.append(history.as_output(vars(graph), metrics))
    return outputs


def distill(
    trainer: Trainer, config: DistillConfig, problem: Problem, spectra: Sequence[Spectrum], start: Tensor, y: Tensor
) -> tuple[list[SmallGraph], list[int], list[History]]:
    """From initial features `start` [M, N', d] and labels y [M, N'], with one spectrum for each member.

    Returns each member's graph, the step at which that was kept, and its history. It is always in float32, since the
    published gradients come near Adam's ε.
    """
    members, size = trainer.runtime.members, y.shape[1]
    counts = [int(count) for count in members.each(config.eigenvectors)]
    if max(counts) > size:
        raise ValueError(f"{size} synthetic nodes cannot hold more than {size} orthogonal eigenvectors")
    chosen = list(map(Spectrum.choose, spectra, counts, members.each(config.low_share)))
    real = RealSummary.of(problem, spectra, chosen, config.eigenpairs)
    is_published = config.start == "perceptron"
    losses = Losses(real, y, are_means=is_published)
    if is_published:
        unit = torch.ones_like(start[:, :1, :1])
        bases = [block_model_basis(labels, members.rng(seed, "basis")) for labels, seed in zip(y, members.seeds)]
        bases = [basis[:, :count] for basis, count in zip(bases, counts)]
    else:
        # Adam's steps have one size whatever the features' scale, so the features are brought to that size.
        unit = start.square().mean((1, 2), keepdim=True).sqrt().clamp(min=1e-30)
        bases = [nearest_basis(x, z[:count]) for x, z, count in zip(start / unit, real.z_and_h, counts)]
    u = nn.Parameter(torch.stack([F.pad(basis, (0, config.eigenpairs - basis.shape[1])) for basis in bases]))  # U'
    x = nn.Parameter(start / unit)  # X' [M, N', d]
    alpha, beta, gamma = members.tensor(config.alpha), members.tensor(config.beta), members.tensor(config.gamma)

    def objective(u: Tensor, products: InnerProducts) -> list[Tensor]:
        """α L_e + β L_d + γ L_o"""
        matching, discrimination = losses.matching(u, products), losses.discrimination(u, products)
        return [alpha * matching + beta * discrimination + gamma * losses.orthogonality(u)]

    def terms() -> dict[str, Tensor]:
        products = InnerProducts.of(x, real)
        return {
            "matching_loss": losses.matching(u, products),
            "discrimination_loss": losses.discrimination(u, products),
            "orthogonality_loss": losses.orthogonality(u),
            "total_variation": small_variation(adjacency_from_basis(u, real.values, config.adjacency), products.gram),
        }

    def graph_at(step: int) -> tuple[Tensor, Tensor]:
        if step == 0:  # the start alone
            return torch.eye(size, device=members.device).repeat(len(y), 1, 1), start
        return adjacency_from_basis(u, real.values, config.adjacency), x * unit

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
    snapshots = Snapshots(graph_at, y, snapshot_steps(config.keep, config.epochs, _SNAPSHOTS))
    model = nn.ModuleList([nn.ParameterList([u, x]), snapshots])
    phases = [snapshots.taken_in(on_basis), snapshots.taken_in(on_features)]
    histories = trainer.train(model, phases, config.epochs, extra_curves=terms)
    return *snapshots.best(trainer, problem), histories
