"""Dense products over the member axis, on the fastest kernel for the device and type."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

# Under this many multiply-adds, oneDNN's set-up costs more than it saves.
_ONEDNN_FROM = 1 << 21
_HAS_ONEDNN = torch.backends.mkldnn.is_available()


def matmul(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """a [M or 1, n, k] times b [M or 1, k, m], plus bias [M, 1, m]."""
    is_large = a.numel() * b.shape[2] >= _ONEDNN_FROM
    if is_large and len(a) == len(b) == 1 and a.dtype == torch.float32 and a.is_cpu and _HAS_ONEDNN:
        product: Tensor = _OneDnnProduct.apply(a[0], b[0])[None]  # type: ignore[no-untyped-call]
        return product if bias is None else product + bias
    if len(a) != len(b):
        count = max(len(a), len(b))
        a, b = a.expand(count, -1, -1), b.expand(count, -1, -1)
    return torch.bmm(a, b) if bias is None else torch.baddbmm(bias, a, b)


def _onednn(a: Tensor, b: Tensor) -> Tensor:
    weight = b.T if b.T.is_contiguous() else b.contiguous().T  # any other layout takes a reference kernel
    product: Tensor = torch.ops.mkldnn._linear_pointwise(a, weight, None, "none", [], "")
    return product


class _OneDnnProduct(torch.autograd.Function):
    """torch sends float32 products to MKL, which takes twice as long as oneDNN on AMD processors."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        return _onednn(a, b)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        a, b = ctx.saved_tensors
        grad = grad.contiguous()
        grad_a = _onednn(grad, b.T) if ctx.needs_input_grad[0] else None
        if not ctx.needs_input_grad[1]:
            return grad_a, None
        # The left factor is copied to be contiguous, so it should be the narrower one.
        return grad_a, _onednn(a.T, grad) if a.shape[1] <= grad.shape[1] else _onednn(grad.T, a).T
