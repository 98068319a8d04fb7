"""Adam, AdamW and SGD, with a rate, a weight decay and a limit on the gradient for each member."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

PerMember = float | tuple[float, ...]
"""One number for all the members of a pack, or one for each."""


@dataclass(frozen=True)
class Group:
    parameters: Iterable[Tensor]
    lr: PerMember
    weight_decay: PerMember = 0.0
    rule: str | None = None
    """By default the optimiser's."""
    momentum: float = 0.9
    """SGD's."""


class Optimizer:
    """Steps as `torch.optim` does, with one fused kernel for each group however its members' settings differ.

    torch's classes have one rate for a whole parameter, and importing them takes over a second.

    `rule` is `adam`, `adamw` or `sgd`. `clip` [M] is the largest norm of each member's whole gradient. `schedule` gives
    the factor of all rates, as a tensor, so that a replayed epoch reads it anew.
    """

    def __init__(
        self,
        *groups: Group,
        rule: str = "adam",
        clip: Tensor | None = None,
        schedule: Callable[[], Tensor] | None = None,
    ) -> None:
        states = (_GroupState(group, group.rule or rule, schedule is not None) for group in groups)
        self._groups = [state for state in states if state.parameters]
        self._clip, self._schedule = clip, schedule
        self.parameters = [parameter for group in self._groups for parameter in group.parameters]
        self._steps = torch.zeros((), device=self.parameters[0].device)
        self._moments = [moment for group in self._groups for moment in (*group.means, *group.squares)]

    @property
    def state(self) -> list[Tensor]:
        return [*self.parameters, *self._moments, self._steps]

    def step(self, losses: Tensor) -> None:
        """Descend on losses [M]. They are summed: a mean would scale gradients by the pack's size."""
        self.descend(torch.autograd.grad(losses.sum(), self.parameters, allow_unused=True, materialize_grads=True))

    def reset(self) -> None:
        for tensor in (*self._moments, self._steps):
            tensor.zero_()

    def descend(self, grads: Sequence[Tensor]) -> None:
        self._steps += 1
        grads = [(grad.to_dense() if grad.is_sparse else grad).detach().contiguous() for grad in grads]
        remaining = iter(grads if self._clip is None else _clipped(grads, self._clip))
        factor = self._schedule() if self._schedule else None
        for group in self._groups:
            group.descend([next(remaining) for _ in group.parameters], self._steps, factor)


def _clipped(grads: Sequence[Tensor], limits: Tensor) -> list[Tensor]:
    by_member = [grad.view(len(limits), -1) for grad in grads]
    norms = torch.stack([rows.norm(dim=1) for rows in by_member]).norm(dim=0)
    scales = (limits / (norms + 1e-6)).clamp(max=1)[:, None]
    return [(rows * scales).view_as(grad) for rows, grad in zip(by_member, grads)]


class _GroupState:
    def __init__(self, group: Group, rule: str, is_scheduled: bool) -> None:
        self.parameters = [parameter for parameter in group.parameters if parameter.requires_grad]
        self._values = [parameter.detach() for parameter in self.parameters]
        self._rule, self._momentum = rule, group.momentum
        self.means = self._zeros()
        self.squares = [] if rule == "sgd" else self._zeros()
        rates, decays = np.broadcast_arrays(np.atleast_1d(group.lr), group.weight_decay)
        self._lr, self._decay = float(rates[0]), float(decays[0])
        has_one_kernel = rule == "adam" or (rule == "sgd" and not group.momentum)
        self._is_one_kernel = has_one_kernel and len(set(zip(rates, decays))) == 1 and not is_scheduled
        if not self._is_one_kernel:
            self._moves, self._rates = self._zeros(), self._by_member(rates.tolist())
            self._decays = self._by_member(decays.tolist()) if decays.any() else None

    def descend(self, grads: list[Tensor], steps: Tensor, factor: Tensor | None) -> None:
        if self._is_one_kernel and self._rule == "sgd":
            for value, grad in zip(self._values, grads):
                value.sub_(grad.add(value, alpha=self._decay) if self._decay else grad, alpha=self._lr)
            return
        if self._is_one_kernel:
            self._fused_adam(self._values, grads, steps, self._lr, self._decay)
            return
        # The kernel takes one rate and one decay. So the moves are found at rate 1, and each member's rate scales them.
        self._find_moves(grads, steps)
        for value, move, rate in zip(self._values, self._moves, self._rates):
            value.addcmul_(move, rate if factor is None else rate * factor)

    def _find_moves(self, grads: list[Tensor], steps: Tensor) -> None:
        if self._decays and self._rule != "adamw":
            grads = list(map(torch.addcmul, grads, self._values, self._decays))
        if self._rule == "sgd":
            for move, velocity, grad in zip(self._moves, self.means, grads):
                torch.neg(velocity.mul_(self._momentum).add_(grad), out=move)
            return
        torch._foreach_zero_(self._moves)
        self._fused_adam(self._moves, grads, steps, lr=1, decay=0)
        if self._decays and self._rule == "adamw":
            for move, value, decay in zip(self._moves, self._values, self._decays):
                move.addcmul_(value, decay, value=-1)

    def _fused_adam(self, values: list[Tensor], grads: list[Tensor], steps: Tensor, lr: float, decay: float) -> None:
        torch._fused_adam_(
            values,
            grads,
            self.means,
            self.squares,
            [],
            [steps] * len(values),
            lr=lr,
            beta1=0.9,
            beta2=0.999,
            weight_decay=decay,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )

    def _zeros(self) -> list[Tensor]:
        return [torch.zeros_like(value) for value in self._values]

    def _by_member(self, numbers: Sequence[float]) -> list[Tensor]:
        """For each parameter, the members' numbers in a shape that broadcasts over it."""
        shapes = [(-1, *[1] * (value.ndim - 1)) if value.ndim else () for value in self._values]
        return [torch.tensor(numbers).to(value).view(shape) for value, shape in zip(self._values, shapes)]
