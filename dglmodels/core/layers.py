"""Linear maps and dropout with a member axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import torch
from torch import Tensor, nn

from dglmodels.core.dense import matmul
from dglmodels.core.features import Features, SparseFeatures
from dglmodels.core.members import Members

AnyFeatures = TypeVar("AnyFeatures", Tensor, Features)


def affine(x: Features, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> Tensor:
    """x [M or 1, N, in] times weight [M, in, out], plus bias [M, 1, out], computed in `dtype`."""
    weight, bias = weight.to(dtype), None if bias is None else bias.to(dtype)
    if isinstance(x, Tensor):
        return matmul(x.to(dtype), weight, bias)
    product = x.matrix.times(weight, x.values)
    return product if bias is None else plus_bias(product, bias)


def plus_bias(h: Tensor, bias: Tensor) -> Tensor:
    """In place where no gradient is needed, so `h` must be a fresh result."""
    return h + bias.to(h.dtype) if torch.is_grad_enabled() else h.add_(bias.to(h.dtype))


class Linear(nn.Module):
    """Starts as `torch.nn.Linear` does, or with `xavier` as DGL's layers do."""

    def __init__(self, members: Members, inputs: int, outputs: int, bias: bool = True, xavier: bool = False) -> None:
        super().__init__()
        self.members = members
        bound = (6 / (inputs + outputs)) ** 0.5 if xavier else inputs**-0.5
        self.weight = members.uniform((inputs, outputs), bound)
        self.bias = members.uniform((1, outputs), 0 if xavier else bound) if bias else None

    def forward(self, x: Features) -> Tensor:
        return affine(x, self.weight, self.bias, self.members.dtype)


class Dropout(nn.Module):
    def __init__(self, members: Members, rates: Sequence[float]) -> None:
        super().__init__()
        self.members = members
        self.rates = tuple(rates)

    def forward(self, x: AnyFeatures) -> AnyFeatures:
        if not self.training:
            return x
        if not any(self.rates):
            self.members.skip_mask()
            return x
        if isinstance(x, SparseFeatures):
            values = x.matrix.values
            mask = self.members.dropout_mask(self.rates, values.shape[1], values.dtype)
            return SparseFeatures(x.matrix, values * mask)
        dtype = self.members.dtype
        mask = self.members.dropout_mask(self.rates, x.shape[1] * x.shape[2], dtype)
        return x.to(dtype) * mask.view(-1, *x.shape[1:])


class LayerNorm(nn.Module):
    def __init__(self, members: Members, width: int) -> None:
        super().__init__()
        self.weight = members.constant((1, width), 1)
        self.bias = members.constant((1, width), 0)

    def forward(self, x: Tensor) -> Tensor:
        return torch.addcmul(self.bias, nn.functional.layer_norm(x.float(), x.shape[2:]), self.weight)
