"""Dense products over the member axis, on the fastest kernel for the device and type."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from dglmodels.kernels.hardware import is_intel_processor

LARGE_PRODUCT = 1 << 21
"""Under this many multiply-adds, oneDNN's set-up costs more than it saves."""
# torch sends float32 products to MKL. That is the faster one on Intel's processors, and takes twice as long on AMD's.
_PREFERS_ONEDNN = torch.backends.mkldnn.is_available() and not is_intel_processor()


def matmul(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """a [M or 1, n, k] times b [M or 1, k, m], plus bias [M, 1 or n, m]."""
    if _suits_onednn(a, b):
        product: Tensor = _OneDnnProduct.apply(a.squeeze(0), b.squeeze(0))[None]  # the gradient of a[0] is a copy
        return product if bias is None else product + bias
    if len(a) != len(b):
        count = max(len(a), len(b))
        a, b = a.expand(count, -1, -1), b.expand(count, -1, -1)
    if _involves_an_outer_product(a, b):
        thin: Tensor = _ThinProduct.apply(a, b)
        return thin if bias is None else thin + bias
    return torch.bmm(a, b) if bias is None else torch.baddbmm(bias, a, b)


def add_product_(total: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """total += a b, for a [M, n, k] and b [M, k, m]. Where it can, the product's own kernel adds."""
    if _suits_onednn(a, b) or _involves_an_outer_product(a, b):
        return total.add_(matmul(a, b))
    return total.baddbmm_(a, b)


def _suits_onednn(a: Tensor, b: Tensor) -> bool:
    is_large = a.numel() * b.shape[2] >= LARGE_PRODUCT
    return is_large and len(a) == len(b) == 1 and a.dtype == torch.float32 and a.is_cpu and _PREFERS_ONEDNN


def _involves_an_outer_product(a: Tensor, b: Tensor) -> bool:
    """Each of n, k and m is the inner size of the product or of one of its gradients."""
    return not a.is_cpu and 1 in (*a.shape[1:], b.shape[2])


class _ThinProduct(torch.autograd.Function):
    """CUDA torch sends a `bmm` of inner size 1 to Triton, which needs a C compiler. Broadcasting needs none."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        return _broadcast_or_bmm(a, b)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        a, b = ctx.saved_tensors
        grad_a = _broadcast_or_bmm(grad, b.mT) if ctx.needs_input_grad[0] else None
        grad_b = _broadcast_or_bmm(a.mT, grad) if ctx.needs_input_grad[1] else None
        return grad_a, grad_b


def _broadcast_or_bmm(a: Tensor, b: Tensor) -> Tensor:
    return a * b if a.shape[2] == 1 else torch.bmm(a, b)


def _onednn(a: Tensor, b: Tensor) -> Tensor:
    weight = b.T if b.T.is_contiguous() else b.contiguous().T  # any other layout takes a reference kernel
    product: Tensor = torch.ops.mkldnn._linear_pointwise(a, weight, None, "none", [], "")
    return product


class _OneDnnProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        return _onednn(a, b)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        a, b = ctx.saved_tensors
        if torch.is_grad_enabled():  # for a gradient of this gradient
            return grad @ b.T, a.T @ grad
        grad = grad.contiguous()
        grad_a = _onednn(grad, b.T) if ctx.needs_input_grad[0] else None
        if not ctx.needs_input_grad[1]:
            return grad_a, None
        # The left factor is copied to be contiguous, and a transposed result is copied by the optimiser.
        if a.numel() <= grad.numel() + b.numel():
            return grad_a, _onednn(a.T, grad)
        return grad_a, _onednn(grad.T, a).T
