"""Zeros that make a matrix's widths multiples of 8. At other widths, a GPU's bfloat16 products take slow kernels."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

_MULTIPLE = 8


def fast_width(width: int, device: torch.device, dtype: torch.dtype) -> int:
    """The least width, from `width` up, at which products of this type are fast on this device."""
    if device.type == "cpu" or dtype == torch.float32:
        return width
    return width + -width % _MULTIPLE


def padded(matrices: Tensor, rows: int, columns: int, dtype: torch.dtype) -> Tensor:
    """[M, n, m] as [M, rows, columns] in `dtype`, with zeros below and to the right."""
    if matrices.shape[1:] == (rows, columns):
        return matrices.to(dtype)
    result: Tensor = _PaddedCast.apply(matrices, rows, columns, dtype)
    return result


def as_factor(x: Tensor, dtype: torch.dtype) -> Tensor:
    """x [M, N, F] in `dtype` and at a fast width, as the left factor of a product."""
    return padded(x, x.shape[1], fast_width(x.shape[2], x.device, dtype), dtype)


class _PaddedCast(torch.autograd.Function):
    """One pass over the matrices each way, where a cast followed by `pad` takes three."""

    @staticmethod
    def forward(ctx: Any, matrices: Tensor, rows: int, columns: int, dtype: torch.dtype) -> Tensor:
        count, ctx.rows, ctx.columns = matrices.shape
        ctx.dtype = matrices.dtype
        result = matrices.new_empty((count, rows, columns), dtype=dtype)
        result[:, : ctx.rows, : ctx.columns].copy_(matrices)
        result[:, ctx.rows :].zero_()
        result[:, :, ctx.columns :].zero_()
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
        return grad[:, : ctx.rows, : ctx.columns].to(ctx.dtype), None, None, None
