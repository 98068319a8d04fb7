"""Dropout and products with weights, as the built-in layers compute them, inside any module on a CPU."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from dglmodels.adapters.lazy_features import LazyFeatures, is_lazy, is_plain
from dglmodels.kernels.dense import LARGE_PRODUCT, matmul
from dglmodels.nn.features import SparseFeatures
from dglmodels.nn.runtime import Runtime

_MOST_RATES = 8
"""Each rate keeps its own noise, and a module may change its rate in every epoch."""


class FastFunctions(TorchFunctionMode):
    """Each replacement gives None for a call that it does not know, which then goes to torch."""

    def __init__(self, runtime: Runtime) -> None:
        super().__init__()
        self._masks, self._precision = runtime.masks, runtime.precision
        self._rates: set[float] = set()
        self._replacements: dict[Any, Callable[..., Tensor | None]] = {
            **dict.fromkeys([torch.matmul, torch.mm, Tensor.matmul, Tensor.mm, Tensor.__matmul__], self._matmul),
            F.linear: self._linear,
            F.dropout: self._dropout,
        }

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        replacement = self._replacements.get(function)
        if replacement and (result := replacement(*args, **kwargs)) is not None:
            return result
        return function(*args, **kwargs)

    def _dropout(self, input: Any, p: Any = 0.5, training: bool = True, inplace: bool = False) -> Any:
        if not training or p == 0:
            return input
        # Without a gradient it may be a checkpointed pass, which is repeated later from torch's own generator.
        if not (isinstance(p, float) and 0 < p < 1 and torch.is_grad_enabled()):
            return None
        if p not in self._rates and len(self._rates) == _MOST_RATES:
            return None
        self._rates.add(p)
        if is_lazy(input) and input.sparse and not inplace:
            matrix, values = input.sparse.matrix, input.sparse.values
            values = matrix.values if values is None else values
            mask = self._masks.next((p,), values.shape[1], torch.float32)
            return LazyFeatures.of(SparseFeatures(matrix, values * mask))
        if not is_plain(input):
            return None
        mask = self._masks.next((p,), input.numel(), torch.float32).view(input.shape)
        return input.mul_(mask) if inplace else input * mask

    def _linear(self, input: Any, weight: Any, bias: Any = None) -> Tensor | None:
        product = self._product(input, weight.T) if _is_weight(weight) else None
        return product if product is None or bias is None else product + bias

    def _matmul(self, *factors: Any, **options: Any) -> Tensor | None:
        return self._product(*factors) if not options and _is_weight(factors[1]) else None

    def _product(self, x: Any, weight: Tensor) -> Tensor | None:
        if not (is_plain(x) and x.ndim == 2 and x.numel() * weight.shape[1] >= LARGE_PRODUCT):
            return None
        if x.shape[1] != len(weight) or torch.is_autocast_enabled("cpu"):
            return None
        dtype = self._precision.dtype
        return matmul(x.to(dtype)[None], weight.to(dtype)[None]).squeeze(0).float()


def _is_weight(value: Any) -> bool:
    """A product of two activations, such as a similarity, may need all its digits."""
    return type(value) is nn.Parameter and value.ndim == 2 and is_plain(value)
