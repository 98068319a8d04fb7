"""The paper's first stage: align the module's outputs to the text embeddings, by Eq. 6."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

from torch import Tensor

from dglmodels.kernels.optimizer import Group, Optimizer, PerMember
from dglmodels.methods.proxy_purifier.covariances import CovarianceFit
from dglmodels.methods.proxy_purifier.fast_losses import AlignmentLoss
from dglmodels.methods.proxy_purifier.folding import fold, folded_forward
from dglmodels.methods.proxy_purifier.model import ProxyPurifier
from dglmodels.methods.proxy_purifier.targets import TextTargets
from dglmodels.nn.features import take_rows
from dglmodels.nn.members import Members
from dglmodels.training.log import History
from dglmodels.training.loop import Trainer
from dglmodels.training.phase import Phase


@dataclass(frozen=True, kw_only=True)
class AlignConfig:
    loss: str
    regularizer: str | None
    kl_weight: PerMember
    lr: PerMember
    weight_decay: PerMember
    epochs: int
    batch_size: int | None

    def loss_for(self, members: Members, targets: TextTargets) -> AlignmentLoss:
        return AlignmentLoss(self.loss, self.regularizer, members.tensor(self.kl_weight), targets)

    def optimizer_group(self, module: ProxyPurifier) -> Group:
        return Group(module.parameters(), self.lr, self.weight_decay)


def align(
    trainer: Trainer, module: ProxyPurifier, config: AlignConfig, z: Tensor, targets: TextTargets
) -> list[History]:
    """z [M, N, F] comes from a frozen backbone."""
    members, dtype = trainer.runtime.members, trainer.runtime.precision.dtype
    loss, optimizer = config.loss_for(members, targets), Optimizer(config.optimizer_group(module))
    z = targets.inputs(z)
    if config.batch_size and config.batch_size < targets.count:
        phase = _in_batches(members, module, loss, optimizer, z.to(dtype), targets, config.batch_size)
    elif module.is_linear and not loss.needs_rows:
        fit = CovarianceFit(z, targets.rows(), targets.moments)
        phase = Phase(optimizer, lambda: [loss.from_moments(*fit.linear(fold(module).skip))])
    elif module.has_narrow_branch and z.is_cpu and not loss.needs_rows:
        phase = _from_hidden_covariances(module, loss, optimizer, z, targets)
    else:
        z, t = z.to(dtype), targets.rows()
        phase = Phase(optimizer, lambda: [loss(folded_forward(module, z), t)])
    return trainer.train(module, [phase], config.epochs)


def _from_hidden_covariances(
    module: ProxyPurifier, loss: AlignmentLoss, optimizer: Optimizer, z: Tensor, targets: TextTargets
) -> Phase:
    fit, dtype = CovarianceFit(z, targets.rows(), targets.moments), module.precision.dtype
    inputs = z.to(dtype)

    def losses() -> Iterator[Tensor]:
        readout = fold(module)
        _, h = readout.last_inputs(inputs, dtype, module.drop.hidden_layer)
        yield loss.from_moments(*fit.with_hidden(readout.skip, readout.branch[-1], h))

    return Phase(optimizer, losses)


def _in_batches(
    members: Members,
    module: ProxyPurifier,
    loss: AlignmentLoss,
    optimizer: Optimizer,
    z: Tensor,
    targets: TextTargets,
    batch_size: int,
) -> Phase:
    order = members.permutations(targets.count, "batches")
    # The batches are evened out, and none has under two nodes: the variance of a small last one would be noise.
    batches = min(ceil(targets.count / batch_size), targets.count // 2)

    def shuffle(epoch: int) -> None:
        order.copy_(members.permutations(targets.count, "batches", epoch))

    def losses() -> Iterator[Tensor]:
        for rows in order.tensor_split(batches, 1):
            yield loss(folded_forward(module, take_rows(z, rows)), targets.rows(rows))

    return Phase(optimizer, losses, prepare=shuffle)
