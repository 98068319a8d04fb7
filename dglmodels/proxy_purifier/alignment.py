"""The paper's two stages: align the module to the text (Eq. 6), then train a head on it (Eq. 7)."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from dglmodels.core.adam import Adam, Group
from dglmodels.core.labels import Labels
from dglmodels.core.layers import Linear
from dglmodels.core.members import Members, take_rows
from dglmodels.core.padding import as_factor
from dglmodels.core.training import History, Phase, train
from dglmodels.proxy_purifier import losses
from dglmodels.proxy_purifier.losses import Moments
from dglmodels.proxy_purifier.model import ProxyPurifier
from dglmodels.proxy_purifier.targets import TextTargets
from dglmodels.readout import Affine, Readout


@dataclass(frozen=True, kw_only=True)
class AlignConfig:
    loss: str = "squared"
    regularizer: str = "kl"
    kl_weight: float = 1e-3
    lr: float = 1e-3
    weight_decay: float = 0.0
    epochs: int = 200
    batch_size: int | None = None


@dataclass(frozen=True, kw_only=True)
class HeadConfig:
    lr: float = 1e-2
    weight_decay: float = 0.0
    epochs: int = 300


class AlignmentLoss:
    """L_inst + λ R for each member."""

    def __init__(self, members: Members, configs: Sequence[AlignConfig], targets: TextTargets) -> None:
        self._config, self._targets = configs[0], targets.moments
        self._weights = members.values([config.kl_weight for config in configs])
        self._bandwidth = None
        if self._config.regularizer == "mmd":
            spread = torch.linspace(0, targets.count - 1, min(targets.count, losses.MMD_ROWS), device=members.device)
            self._bandwidth = losses.median_bandwidth(targets.rows(spread.long().expand(len(members), -1)))
        self.needs_rows = self._bandwidth is not None or self._config.loss == "cosine"

    def __call__(self, p: Tensor, t: Tensor) -> Tensor:
        p = p.float() if self.needs_rows else p  # so that the terms' gradients add up in float32
        error, moments = losses.squared_error_and_moments(p, t)
        if self._config.loss == "cosine":
            error = losses.cosine_error(p, t)
        if self._bandwidth is not None:
            return error + self._weights * losses.mmd(p, t, self._bandwidth)
        return self.from_moments(error, moments)

    def from_moments(self, error: Tensor, moments: Moments) -> Tensor:
        regularizer = losses.gaussian_kl if self._config.regularizer == "kl" else losses.moment_distance
        return error + self._weights * regularizer(moments, self._targets)


def optimizer_group(module: ProxyPurifier, configs: Sequence[AlignConfig]) -> Group:
    return Group(module.parameters(), [c.lr for c in configs], [c.weight_decay for c in configs])


def align(module: ProxyPurifier, configs: Sequence[AlignConfig], z: Tensor, targets: TextTargets) -> list[History]:
    """Stage 1, on a frozen backbone's z [M, N, F]."""
    members, config = module.members, configs[0]
    loss, optimizer = AlignmentLoss(members, configs, targets), Adam(optimizer_group(module, configs))
    z = targets.inputs(z)
    if config.batch_size and config.batch_size < targets.count:
        phase = _minibatches(module, loss, optimizer, z.to(members.dtype), targets, config.batch_size)
    elif module.is_linear and not loss.needs_rows:
        fit = losses.LinearFit(z, targets.rows(), targets.moments)
        phase = Phase(optimizer, lambda: [loss.from_moments(*fit(module.folded().skip))])
    else:
        z, t = z.to(members.dtype), targets.rows()
        phase = Phase(optimizer, lambda: [loss(module(z), t)])
    return train(members, module, [phase], config.epochs)


def _minibatches(
    module: ProxyPurifier, loss: AlignmentLoss, optimizer: Adam, z: Tensor, targets: TextTargets, size: int
) -> Phase:
    members = module.members
    order = members.permutations(targets.count, "batches")

    def shuffle(epoch: int) -> None:
        order.copy_(members.permutations(targets.count, "batches", epoch))

    def batch_losses() -> Iterator[Tensor]:
        # The batches are evened out: the variance of a small last one would be noise.
        for rows in order.tensor_split(min(-(-targets.count // size), targets.count // 2), 1):
            yield loss(module(take_rows(z, rows)), targets.rows(rows))

    return Phase(optimizer, batch_losses, prepare=shuffle)


def train_head(
    members: Members, configs: Sequence[HeadConfig], z: Tensor, module: Readout | None, labels: Labels
) -> tuple[Readout, list[History]]:
    """Stage 2: a linear classifier on the frozen module's output, or on z itself. Returns both, folded."""
    encode, outer = _narrowest_cut(module)

    def represent(rows: Tensor) -> Tensor:
        pieces = [as_factor(encode(take_rows(z, part)).detach(), members.dtype) for part in rows.split(8192, 1)]
        return torch.cat(pieces, 1)

    def classify(inputs: Tensor) -> Tensor:
        return (outer.then(Affine.of(head)) if outer else Affine.of(head))(inputs, members.dtype)

    p_train, p_val = represent(labels.train.rows), represent(labels.val.rows)
    on_train, on_val = labels.train.in_order(), labels.val.in_order()
    head = Linear(members, module.skip.weight.shape[2] if module else z.shape[2], labels.classes)
    optimizer = Adam(Group(head.parameters(), [c.lr for c in configs], [c.weight_decay for c in configs]))
    phase = Phase(optimizer, lambda: [on_train.loss(classify(p_train))])
    histories = train(members, head, [phase], configs[0].epochs, validate=lambda: on_val.accuracy(classify(p_val)))
    with torch.no_grad():
        return module.then(Affine.of(head)) if module else Readout(Affine.of(head)), histories


def _narrowest_cut(module: Readout | None) -> tuple[Callable[[Tensor], Tensor], Readout | None]:
    """The part of the module that runs once, and the rest, into which the head is folded at each step.

    So p is never formed where it is wider than the last layer's input.
    """
    if module is None:
        return (lambda z: z), None
    last = module.last_layer()
    inputs, outputs = last.skip.weight.shape[1:]
    return (module.last_inputs, last) if inputs < outputs else (module, None)
