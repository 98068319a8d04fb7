"""Adam with a rate and a weight decay for each member."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor


@dataclass(frozen=True)
class Group:
    parameters: Iterable[Tensor]
    lr: Sequence[float]
    weight_decay: Sequence[float] | None = None


class Adam:
    """`torch.optim.Adam`'s fused kernel, called once for each run of members with the same settings.

    The optimiser class cannot hold slices of a parameter, and importing it takes over a second.
    """

    def __init__(self, *groups: Group) -> None:
        self.parameters: list[Tensor] = []
        self._runs: list[tuple[range, slice, float, float]] = []
        self._members = len(groups[0].lr)
        for group in groups:
            first = len(self.parameters)
            self.parameters += [parameter for parameter in group.parameters if parameter.requires_grad]
            start, owned = 0, range(first, len(self.parameters))
            for (lr, decay), run in groupby(zip(group.lr, group.weight_decay or [0.0] * self._members)):
                stop = start + len(list(run))
                if owned:
                    self._runs.append((owned, slice(start, stop), lr, decay))
                start = stop
        self._mean = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._square = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._steps = torch.zeros((), device=self.parameters[0].device)
        self._views = [
            [self._slices(tensors, owned, members) for tensors in (self.parameters, self._mean, self._square)]
            for owned, members, _, _ in self._runs
        ]

    @property
    def state(self) -> list[Tensor]:
        return [*self.parameters, *self._mean, *self._square, self._steps]

    def step(self, losses: Tensor) -> None:
        """Descend on losses [M]. They are summed: a mean would scale gradients by the pack's size."""
        self.descend(torch.autograd.grad(losses.sum(), self.parameters, allow_unused=True, materialize_grads=True))

    def reset(self) -> None:
        for tensor in (*self._mean, *self._square, self._steps):
            tensor.zero_()

    def descend(self, grads: Sequence[Tensor]) -> None:
        self._steps += 1
        for (owned, members, lr, decay), (values, mean, square) in zip(self._runs, self._views):
            torch._fused_adam_(
                values,
                self._slices(grads, owned, members),
                mean,
                square,
                [],
                [self._steps] * len(values),
                lr=lr,
                beta1=0.9,
                beta2=0.999,
                weight_decay=decay,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
            )

    def _slices(self, tensors: Sequence[Tensor], owned: range, members: slice) -> list[Tensor]:
        whole = [tensors[index].detach().contiguous() for index in owned]
        return whole if members.stop - members.start == self._members else [tensor[members] for tensor in whole]
