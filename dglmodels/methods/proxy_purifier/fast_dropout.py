"""A hidden layer's ReLU and dropout in one pass over its outputs, forwards and backwards."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from dglmodels.classifier.readout import Affine
from dglmodels.kernels.optimizer import PerMember
from dglmodels.nn.layers import Dropout, affine
from dglmodels.nn.runtime import Runtime


class FusedDropout(Dropout):
    def __init__(self, runtime: Runtime, rate: PerMember) -> None:
        super().__init__(runtime, rate)
        self._gains = runtime.members.tensor(tuple(1 / (1 - rate) for rate in self.rates))[:, None, None]

    def hidden_layer(self, layer: Affine, x: Tensor) -> Tensor:
        """Equals `self(ReLU(layer(x)))`. The gain of the kept units commutes with ReLU, so it scales the weights."""
        dtype = self.precision.dtype
        if not (self.training and any(self.rates)):
            return self.forward(layer(x, dtype).relu_())
        h = affine(x, layer.weight * self._gains, layer.bias * self._gains, dtype)
        ceilings = self.masks.next(self.rates, h.shape[1] * h.shape[2], dtype, kept=torch.inf)
        dropped: Tensor = _CappedReLU.apply(h, ceilings.view(h.shape))
        return dropped


class _CappedReLU(torch.autograd.Function):
    """ReLU in place, under ceilings that are 0 for dropped units and infinite for the others."""

    @staticmethod
    def forward(ctx: Any, h: Tensor, ceilings: Tensor) -> Tensor:
        ctx.mark_dirty(h)
        ctx.save_for_backward(h.clamp_(h.new_zeros(()), ceilings))
        return h

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return torch.ops.aten.threshold_backward(grad, ctx.saved_tensors[0], 0), None
