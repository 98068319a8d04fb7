"""DGL's three message operations on torch's kernels, with the arguments that DGL's backend takes."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dglmodels.adapters.edge_sum import EdgeSum
from dglmodels.adapters.lazy_features import is_plain

_BINARY: dict[str, Callable[[Any, Any], Tensor]] = {
    "add": torch.add,
    "sub": torch.sub,
    "mul": torch.mul,
    "div": torch.div,
    "dot": lambda left, right: (left * right).sum(-1, keepdim=True),
    "copy_lhs": lambda left, right: left,
    "copy_rhs": lambda left, right: right,
}
_FITS_IN_CACHE = 1 << 20
"""Under this many values, gathering both ends is faster than DGL's kernel."""


class Messages:
    """Over one graph's edges. Each operation gives None where DGL's own kernel should run.

    With `does_all` that is never, since DGL has no kernels for the device.
    """

    def __init__(
        self, source: np.ndarray, target: np.ndarray, nodes: int, device: torch.device, does_all: bool
    ) -> None:
        self.device, self.does_all, self._nodes = device, does_all, nodes
        self._source, self._target = source, target

    @cached_property
    def ends(self) -> dict[str, Tensor]:
        """Each edge's source `u` and target `v`."""
        sides = {"u": self._source, "v": self._target}
        return {name: torch.tensor(side, dtype=torch.long, device=self.device) for name, side in sides.items()}

    @cached_property
    def degrees(self) -> dict[str, Tensor]:
        sides = {"u": self._source, "v": self._target}
        return {
            name: torch.from_numpy(np.bincount(s, minlength=self._nodes)).to(self.device) for name, s in sides.items()
        }

    def gspmm(self, op: str, reduce_op: str, on_nodes: Any, on_edges: Any) -> Tensor | None:
        """Each node reduces `op` of its edges' sources and the edges' own values."""
        if reduce_op == "sum" and op in ("copy_lhs", "mul"):
            total = self._sum(on_nodes, on_edges if op == "mul" else None)
            if total is not None:
                return total
        if not self.does_all:
            return None
        return self._reduced(_BINARY[op](self._gathered(on_nodes, "u"), on_edges), reduce_op, "v")

    def gsddmm(self, op: str, left: Any, right: Any, left_side: str = "u", right_side: str = "v") -> Tensor | None:
        """For each edge, `op` of values on its ends or on itself."""
        is_small_sum = op == "add" and is_plain(left) and len(self._source) * left[0].numel() < _FITS_IN_CACHE
        if not (self.does_all or is_small_sum):
            return None
        return _BINARY[op](self._gathered(left, left_side), self._gathered(right, right_side))

    def edge_softmax(self, logits: Tensor, eids: Any, norm_by: str) -> Tensor | None:
        if not self.does_all or isinstance(eids, Tensor):
            return None
        side = "v" if norm_by == "dst" else "u"
        weights = (logits - self._gathered(self._reduced(logits.detach(), "max", side), side)).exp()
        return weights / self._gathered(self._reduced(weights, "sum", side), side)  # type: ignore[no-any-return]

    @cached_property
    def _sum(self) -> EdgeSum:
        return EdgeSum(self._source, self._target, self._nodes, self.device)

    def _gathered(self, values: Any, side: str) -> Any:
        return values if values is None or side == "e" else values.index_select(0, self.ends[side])

    def _reduced(self, on_edges: Tensor, reduce_op: str, side: str) -> Tensor:
        blank, index = on_edges.new_zeros(self._nodes, *on_edges.shape[1:]), self.ends[side]
        if reduce_op == "sum":
            return blank.index_add(0, index, on_edges)
        index = index.view(-1, *[1] * (on_edges.ndim - 1)).expand_as(on_edges)
        return blank.scatter_reduce(0, index, on_edges, f"a{reduce_op}", include_self=False)
