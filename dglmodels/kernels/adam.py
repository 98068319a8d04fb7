"""Adam with a rate and a weight decay for each member."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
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


class Adam:
    """`torch.optim.Adam`'s fused kernel, called once for each group however its members' settings differ.

    The optimiser class has one rate for a whole parameter, and importing it takes over a second.
    """

    def __init__(self, *groups: Group) -> None:
        self._groups = [state for state in map(_GroupState, groups) if state.parameters]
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
        remaining = iter(grads)
        for group in self._groups:
            group.descend([next(remaining).detach().contiguous() for _ in group.parameters], self._steps)


class _GroupState:
    def __init__(self, group: Group) -> None:
        self.parameters = [parameter for parameter in group.parameters if parameter.requires_grad]
        self._values = [parameter.detach() for parameter in self.parameters]
        self.means, self.squares = self._zeros(), self._zeros()
        rates, decays = np.broadcast_arrays(np.atleast_1d(group.lr), group.weight_decay)
        self._lr, self._decay = float(rates[0]), float(decays[0])
        self._members_agree = len(set(zip(rates, decays))) == 1
        if not self._members_agree:
            self._moves, self._rates = self._zeros(), self._by_member(rates.tolist())
            self._decays = self._by_member(decays.tolist()) if decays.any() else None

    def descend(self, grads: list[Tensor], steps: Tensor) -> None:
        if self._members_agree:
            self._fused_step(self._values, grads, steps, self._lr, self._decay)
            return
        # The kernel takes one rate and one decay. So it finds the moves at rate 1, and each member's rate scales them.
        if self._decays:
            grads = list(map(torch.addcmul, grads, self._values, self._decays))
        torch._foreach_zero_(self._moves)
        self._fused_step(self._moves, grads, steps, lr=1, decay=0)
        for value, move, rate in zip(self._values, self._moves, self._rates):
            value.addcmul_(move, rate)

    def _fused_step(self, values: list[Tensor], grads: list[Tensor], steps: Tensor, lr: float, decay: float) -> None:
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
        return [torch.tensor(numbers).to(value).view(-1, *[1] * (value.ndim - 1)) for value in self._values]
