"""Sparse times dense over the member axis.

The product is `embedding_bag`, which is the same call on a CPU and a GPU, takes bfloat16, and on a CPU is
faster than both torch's CSR product and DGL's `copy_u_sum`.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor


class Sparse:
    """A CSR matrix on a device. Each member may put its own values on the shared pattern."""

    def __init__(self, matrix: sp.csr_array, device: torch.device) -> None:
        # Many SciPy operations sort a matrix in place, which would part its pattern from the values copied here.
        self.matrix = matrix = matrix if matrix.has_sorted_indices else matrix.sorted_indices()
        self.device = device
        self.shape: tuple[int, int] = matrix.shape
        self.values = torch.tensor(matrix.data, dtype=torch.float32, device=device)[None]
        self._patterns: dict[int, tuple[Tensor, Tensor]] = {}
        self._weights: dict[tuple[int, torch.dtype], Tensor] = {}

    def times(self, dense: Tensor, values: Tensor | None = None) -> Tensor:
        """This matrix, or its pattern with `values` [B, entries], times dense [B, columns, F]."""
        if torch.is_grad_enabled():
            product: Tensor = _Product.apply(dense, values, self)
        else:
            product = self._multiply(dense, values)
        return product.view(len(dense), self.shape[0], dense.shape[2])

    def to_dense(self, values: Tensor | None = None) -> Tensor:
        """This matrix [1, rows, columns], or its pattern with `values` [B, entries]."""
        values = self.values if values is None else values
        places = self.entry_rows * self.shape[1] + self.entry_columns
        blank = values.new_zeros(len(values), self.shape[0] * self.shape[1])
        return blank.index_add_(1, places, values).view(len(values), *self.shape)

    @cached_property
    def entry_rows(self) -> Tensor:
        return torch.from_numpy(np.repeat(np.arange(self.shape[0]), np.diff(self.matrix.indptr))).to(self.device)

    @cached_property
    def entry_columns(self) -> Tensor:
        return torch.tensor(self.matrix.indices, dtype=torch.long, device=self.device)

    def softmax(self, scores: Tensor) -> Tensor:
        """Normalise scores [B, entries] within each row."""
        rows = self.entry_rows
        blank = scores.new_zeros(len(scores), self.shape[0])
        peak = blank.scatter_reduce(1, rows.expand_as(scores), scores.detach(), "amax", include_self=False)
        weights = (scores - peak.index_select(1, rows)).exp()
        return weights / blank.index_add(1, rows, weights).index_select(1, rows)

    def _multiply(self, dense: Tensor, values: Tensor | None) -> Tensor:
        """[B rows, F]. It is no view, so a module may write to it."""
        copies, _, width = dense.shape
        if values is not None:
            weights = values.detach().to(dense.dtype).expand(copies, -1).reshape(-1)
        elif (copies, dense.dtype) in self._weights:
            weights = self._weights[copies, dense.dtype]
        else:
            weights = self._weights[copies, dense.dtype] = self.values[0].to(dense.dtype).repeat(copies)
        columns, starts = self._block_diagonal(copies)
        table = dense.detach().reshape(-1, width).contiguous()
        return F.embedding_bag(columns, table, starts, mode="sum", per_sample_weights=weights, include_last_offset=True)

    def _block_diagonal(self, copies: int) -> tuple[Tensor, Tensor]:
        if copies not in self._patterns:
            entries = self.matrix.nnz
            kind = torch.int32 if copies * max(entries, self.shape[1]) < 2**31 else torch.int64
            shift = torch.arange(copies, dtype=kind, device=self.device)[:, None]
            columns = torch.tensor(self.matrix.indices, dtype=kind, device=self.device) + shift * self.shape[1]
            starts = torch.tensor(self.matrix.indptr[:-1], dtype=kind, device=self.device) + shift * entries
            self._patterns[copies] = columns.flatten(), F.pad(starts.flatten(), (0, 1), value=copies * entries)
        return self._patterns[copies]

    @cached_property
    def _transposed(self) -> tuple[Sparse, Tensor]:
        """The transpose, and where each of its entries stands in this matrix."""
        matrix = self.matrix
        places = sp.csr_array((np.arange(matrix.nnz), matrix.indices, matrix.indptr), shape=self.shape).T.tocsr()
        flipped = sp.csr_array((matrix.data[places.data], places.indices, places.indptr), shape=places.shape)
        return Sparse(flipped, self.device), torch.from_numpy(places.data).to(self.device)

    @cached_property
    def _as_dgl(self) -> Any:
        import dgl

        edges = {("column", "to", "row"): (self.entry_columns, self.entry_rows)}
        return dgl.heterograph(edges, {"column": self.shape[1], "row": self.shape[0]})

    def _entry_dots(self, by_row: Tensor, by_column: Tensor) -> Tensor:
        """For each entry (i, j), the dot product of by_row[:, i] and by_column[:, j]: [B, entries]."""
        if torch.is_grad_enabled():  # for a gradient of a gradient
            return (by_row.index_select(1, self.entry_rows) * by_column.index_select(1, self.entry_columns)).sum(2)
        if not by_row.is_cpu:  # PyPI's DGL has no GPU kernels
            # In pieces, since a row for every entry would take the mean degree times the memory of the operands.
            size = max(self.shape)
            pieces = [
                by_row.index_select(1, rows).mul_(by_column.index_select(1, columns)).sum(2, dtype=torch.float32)
                for rows, columns in zip(self.entry_rows.split(size), self.entry_columns.split(size))
            ]
            return torch.cat(pieces, 1)
        import dgl

        sources, targets = (side.detach().transpose(0, 1).float().contiguous() for side in (by_column, by_row))
        dots: Tensor = dgl.ops.u_dot_v(self._as_dgl, sources, targets)
        return dots[:, :, 0].T


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dense: Tensor, values: Tensor | None, matrix: Sparse) -> Tensor:
        ctx.matrix = matrix
        ctx.save_for_backward(dense if ctx.needs_input_grad[1] else None, values)
        return matrix._multiply(dense, values)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        dense, values = ctx.saved_tensors
        transposed, places = ctx.matrix._transposed
        grad, grad_dense = grad.unflatten(0, (-1, ctx.matrix.shape[0])), None
        if ctx.needs_input_grad[0]:
            grad_dense = transposed.times(grad, None if values is None else values.index_select(1, places))
        return grad_dense, ctx.matrix._entry_dots(grad, dense) if ctx.needs_input_grad[1] else None, None
