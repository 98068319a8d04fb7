"""Linear maps and dropout with a member axis."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

from dglmodels.kernels.dense import add_product_, matmul
from dglmodels.kernels.optimizer import PerMember
from dglmodels.kernels.padding import as_factor, fast_width, padded
from dglmodels.nn.features import Features, SparseFeatures, to_dense
from dglmodels.nn.runtime import Runtime


def affine(x: Features, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> Tensor:
    """x [M or 1, N, in] times weight [M, in, out], plus bias [M, 1, out], computed in `dtype`.

    A dense x may come padded by `as_factor`.
    """
    if isinstance(x, SparseFeatures):
        product = x.matrix.times(weight.to(dtype), x.values)
        return product if bias is None else plus_bias(product, bias)
    inputs, outputs = weight.shape[1:]
    rows, columns = fast_width(inputs, x.device, dtype), fast_width(outputs, x.device, dtype)
    bias = None if bias is None else padded(bias, 1, columns, dtype)
    product = matmul(as_factor(x, dtype), padded(weight, rows, columns, dtype), bias)
    return product if columns == outputs else product[:, :, :outputs].contiguous()


def add_linear_(total: Tensor, x: Tensor, weight: Tensor) -> Tensor:
    """total += x times weight, computed in the type of `total`, which must be a fresh result."""
    dtype = total.dtype
    if any(width != fast_width(width, x.device, dtype) for width in weight.shape[1:]):
        return total.add_(affine(x, weight, None, dtype))
    return add_product_(total, x.to(dtype), weight.to(dtype))


def plus_bias(h: Tensor, bias: Tensor) -> Tensor:
    """In place where no gradient is needed, so `h` must be a fresh result."""
    return h + bias.to(h.dtype) if torch.is_grad_enabled() else h.add_(bias.to(h.dtype))


class Linear(nn.Module):
    """Starts as `torch.nn.Linear` does, or with `xavier` as DGL's layers do."""

    def __init__(self, runtime: Runtime, inputs: int, outputs: int, bias: bool = True, xavier: bool = False) -> None:
        super().__init__()
        self.precision = runtime.precision
        weight_bound = (6 / (inputs + outputs)) ** 0.5 if xavier else inputs**-0.5
        bias_bound = 0 if xavier else weight_bound
        self.weight = runtime.initializer.uniform((inputs, outputs), weight_bound)
        self.bias = runtime.initializer.uniform((1, outputs), bias_bound) if bias else None

    def forward(self, x: Features) -> Tensor:
        return affine(x, self.weight, self.bias, self.precision.dtype)


def linear_of_aggregate(
    aggregate: Callable[[Tensor], Tensor], h: Features, linear: Linear, bias: Tensor | None = None
) -> Tensor:
    """S H W + b, where `aggregate` applies S. It does so on the narrower side, since that waits for memory."""
    inputs, outputs = linear.weight.shape[1:]
    dtype = linear.precision.dtype
    if inputs <= outputs:
        dense = h if isinstance(h, Tensor) else to_dense(h).to(dtype)
        return affine(aggregate(dense), linear.weight, bias, dtype)
    aggregated = aggregate(linear(h))
    return aggregated if bias is None else plus_bias(aggregated, bias)


def plus_linear_of_targets(outputs: Tensor, h: Features, linear: Linear) -> Tensor:
    """outputs + H W, where the outputs [M, targets, F] are a fresh result, and have only the first of H's rows."""
    targets = outputs.shape[1]
    if isinstance(h, Tensor) and h.shape[0] == outputs.shape[0] and h.shape[2] == linear.weight.shape[1]:
        return add_linear_(outputs, h if h.shape[1] == targets else h[:, :targets], linear.weight)
    own: Tensor = linear(h)
    return outputs + own[:, :targets]


def layer_sizes(inputs: int, width: int, outputs: int, layers: int) -> list[tuple[int, int]]:
    """Each layer's inputs and outputs, where all hidden ones have `width`."""
    if not layers:
        return []
    hidden = [width] * (layers - 1)
    return list(pairwise([inputs, *hidden, outputs]))


class Dropout(nn.Module):
    def __init__(self, runtime: Runtime, rate: PerMember) -> None:
        super().__init__()
        self.masks, self.precision = runtime.masks, runtime.precision
        self.rates = runtime.members.each(rate)

    def forward[AnyFeatures: (Tensor, Features)](self, x: AnyFeatures) -> AnyFeatures:
        if not self.training:
            return x
        if not any(self.rates):
            self.masks.skip()
            return x
        if isinstance(x, SparseFeatures):
            values = x.matrix.values
            mask = self.masks.next(self.rates, values.shape[1], values.dtype)
            return SparseFeatures(x.matrix, values * mask)
        dtype = self.precision.dtype
        mask = self.masks.next(self.rates, x.shape[1] * x.shape[2], dtype)
        return x.to(dtype) * mask.view(-1, *x.shape[1:])


class LayerNorm(nn.Module):
    def __init__(self, runtime: Runtime, width: int) -> None:
        super().__init__()
        self.weight = runtime.initializer.constant((1, width), 1)
        self.bias = runtime.initializer.constant((1, width), 0)

    def forward(self, x: Tensor) -> Tensor:
        return torch.addcmul(self.bias, nn.functional.layer_norm(x.float(), x.shape[2:]), self.weight)


class BatchNorm(nn.Module):
    """Each member's features are normalised over its nodes, and outside training by running averages."""

    def __init__(self, runtime: Runtime, width: int) -> None:
        super().__init__()
        self.weight = runtime.initializer.constant((width,), 1)
        self.bias = runtime.initializer.constant((width,), 0)
        self.running_mean = nn.Buffer(torch.zeros_like(self.bias, requires_grad=False))
        self.running_variance = nn.Buffer(torch.ones_like(self.bias, requires_grad=False))

    def forward(self, x: Tensor) -> Tensor:
        channels = x.transpose(0, 1).flatten(1)  # [N, M F]
        mean, variance = self.running_mean.view(-1), self.running_variance.view(-1)
        weight, bias = self.weight.view(-1), self.bias.view(-1)
        normalized = nn.functional.batch_norm(channels, mean, variance, weight, bias, self.training)
        return normalized.view(x.shape[1], *self.bias.shape).transpose(0, 1).contiguous()
