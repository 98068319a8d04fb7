"""Sparse features that a module takes for a dense tensor.

Most modules scale, drop and propagate their features, and then multiply them by a weight. All but the last step are
put off here, so that the product starts from the sparse matrix. Any other operation gets the dense tensor.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils._pytree import tree_map_only

from dglmodels.nn.features import SparseFeatures

RowMap = Callable[[Tensor], Tensor]
"""Linear, and the same for every column: h [N, F] to P h."""

_MOST_STEPS = 12
"""A recurrence such as Chebyshev's would otherwise repeat its earlier steps many times over."""
_ATTRIBUTES = ("shape", "dtype", "device", "ndim", "layout", "is_cuda", "is_sparse", "is_nested", "requires_grad")
_QUESTIONS = {
    *(getattr(Tensor, name).__get__ for name in _ATTRIBUTES),
    *(Tensor.size, Tensor.dim, Tensor.numel, Tensor.__len__, Tensor.is_floating_point, torch.is_floating_point),
}


class LazyFeatures(Tensor):
    """[N, F], in float32 on the CPU, and without a gradient."""

    sparse: SparseFeatures | None
    """The matrix itself, if no step has been put off."""
    _times: Callable[[Tensor], Tensor]
    _compute: Callable[[], Tensor]
    _steps: int
    _dense: Tensor | None

    @staticmethod
    def __new__(
        cls: Any,
        shape: tuple[int, ...],
        times: Callable[[Tensor], Tensor],
        compute: Callable[[], Tensor],
        steps: int = 0,
        sparse: SparseFeatures | None = None,
    ) -> LazyFeatures:
        self: LazyFeatures = Tensor._make_wrapper_subclass(cls, shape, dtype=torch.float32)
        self._times, self._compute, self._steps, self.sparse, self._dense = times, compute, steps, sparse, None
        return self

    @staticmethod
    def of(x: SparseFeatures, compute: Callable[[], Tensor] | None = None) -> LazyFeatures:
        """`compute` may give the dense tensor sooner."""

        def times(weight: Tensor) -> Tensor:
            return x.matrix.times(weight[None], x.values).squeeze(0)

        return LazyFeatures(x.matrix.shape, times, compute or (lambda: x.matrix.to_dense(x.values)[0]), sparse=x)

    def mapped(self, row_map: RowMap) -> Tensor:
        times, compute = self._times, self._compute
        return LazyFeatures(
            self.shape, lambda weight: row_map(times(weight)), lambda: row_map(compute()), self._steps + 1
        )

    def dense(self) -> Tensor:
        """From now on this stands for that tensor, which the module may write to."""
        if self._dense is None:
            self._dense = self._compute()
        return self._dense

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in _QUESTIONS and args[0]._dense is None:
            with torch._C.DisableTorchFunctionSubclass():
                return function(*args, **kwargs or {})
        shortcut = _SHORTCUTS.get(function)
        if shortcut and not kwargs and (result := shortcut(*args)) is not None:
            return result
        return _on_dense(function, args, kwargs)

    @classmethod
    def __torch_dispatch__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        """Compiled code, such as TorchScript, arrives here."""
        return _on_dense(function, args, kwargs)


def is_lazy(x: object) -> bool:
    if type(x) is not LazyFeatures:
        return False
    return x._dense is None and x._steps < _MOST_STEPS and not torch.is_autocast_enabled("cpu")


def as_dense(value: Any) -> Any:
    return value.dense() if type(value) is LazyFeatures else value


def is_plain(value: object) -> bool:
    """Whether it is an ordinary float32 tensor."""
    if not isinstance(value, Tensor) or type(value) not in (Tensor, torch.nn.Parameter):
        return False
    return value.dtype == torch.float32 and value.layout == torch.strided


def _on_dense(function: Any, args: Any, kwargs: Any) -> Any:
    args, kwargs = tree_map_only(LazyFeatures, LazyFeatures.dense, (args, kwargs or {}))
    return function(*args, **kwargs)


def _product(x: Any, weight: Any) -> Tensor | None:
    if not (is_lazy(x) and is_plain(weight) and weight.ndim == 2 and len(weight) == x.shape[1]):
        return None
    product: Tensor = x._times(weight)
    return product


def _linear(x: Any, weight: Any, bias: Any = None) -> Tensor | None:
    product = _product(x, weight.T) if is_plain(weight) and weight.ndim == 2 else None
    return product if product is None or bias is None else product + bias


def _scaled(x: Any, factor: Any) -> Tensor | None:
    """By a number, or by one for each row."""
    if type(x) is not LazyFeatures:
        x, factor = factor, x
    if not is_lazy(x):
        return None
    if is_plain(factor) and not factor.requires_grad and factor.shape in ((), (1,), (len(x), 1)):
        factor = factor.clone()  # the module may write to it before it is used
    elif not isinstance(factor, int | float):
        return None
    scaled: Tensor = x.mapped(lambda h: h * factor)
    return scaled


def _divided(x: Any, divisor: Any) -> Tensor | None:
    return _scaled(x, 1 / divisor) if is_lazy(x) and is_plain(divisor) and divisor.all() else None


def _sum(a: Any, b: Any) -> Tensor | None:
    if not (is_lazy(a) and is_lazy(b) and a.shape == b.shape):
        return None
    return LazyFeatures(
        a.shape,
        lambda weight: a._times(weight) + b._times(weight),
        lambda: a._compute() + b._compute(),
        a._steps + b._steps + 1,
    )


def _converted(x: Any, *target: Any) -> Tensor | None:
    """DGL's layers convert the degrees to the type of the features."""
    if len(target) != 1:
        return None
    if is_lazy(x):
        return x if isinstance(target[0], torch.dtype | torch.device) and target[0] in (x.dtype, x.device) else None
    return x.to("cpu", torch.float32) if is_lazy(target[0]) and type(x) is Tensor else None


def _unchanged(x: Any) -> Tensor | None:
    return x if is_lazy(x) else None


_REPLACED: dict[Callable[..., Tensor | None], list[Any]] = {
    _product: [torch.matmul, torch.mm, Tensor.matmul, Tensor.mm, Tensor.__matmul__],
    _scaled: [torch.mul, Tensor.mul, Tensor.__mul__, Tensor.__rmul__],
    _divided: [torch.div, Tensor.div, Tensor.__truediv__],
    _sum: [torch.add, Tensor.add, Tensor.__add__],
    _linear: [F.linear],
    _unchanged: [Tensor.float, Tensor.contiguous, Tensor.cpu],
    _converted: [Tensor.to, Tensor.type_as],
}
_SHORTCUTS = {function: shortcut for shortcut, functions in _REPLACED.items() for function in functions}
"""Each gives None where it does not apply."""
