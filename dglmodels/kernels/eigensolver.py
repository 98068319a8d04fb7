"""The lowest eigenpairs of a large sparse matrix, by Chebyshev-filtered subspace iteration (Zhou and Saad, 2007).

A block method finds every copy of a repeated eigenvalue, and its memory grows with edges plus nodes times pairs.
"""

from __future__ import annotations

from math import acosh

import scipy.sparse as sp
import torch
from torch import Tensor

from dglmodels.kernels.dense import add_product_, matmul
from dglmodels.kernels.sparse import Sparse

TOLERANCE = 5e-5
_ROUNDS = 200
_HIGHEST_DEGREE, _HIGHEST_DEGREE_WITH_DEFLATION = 200, 64
_COLUMNS_IN_CACHE = 64
_GAIN = 3e3  # how far one filter may raise the lowest vector above the others before float32 loses those


def residuals(matrix: Sparse, values: Tensor, vectors: Tensor) -> Tensor:
    norms: Tensor = matrix.times(vectors[None])[0].addcmul_(vectors, values, value=-1).square_().sum(0).sqrt()
    return norms


@torch.no_grad()
def lowest_eigenpairs(matrix: sp.csr_array, count: int, device: torch.device, seed: int = 0) -> tuple[Tensor, Tensor]:
    """Values [count] and vectors [n, count] of a symmetric matrix whose spectrum lies in [0, 2]."""
    size = matrix.shape[0]
    operator = Sparse(matrix, device)
    generator = torch.Generator().manual_seed(seed)
    active = torch.randn(size, min(size, count + max(count // 4, 16)), generator=generator).to(device)
    top = _upper_bound(operator, active[:, :1])
    values, active, errors = _rayleigh_ritz(operator, _orthonormal(active))
    found_values, found, degree = values[:0], active[:, :0], 0
    for _ in range(_ROUNDS):
        # A cut inside a repeated eigenvalue would leave the filter nothing to separate.
        cut = min(max(float(values[-1]), float(values[count - len(found_values) - 1]) + 1e-3), 0.99 * top)
        # The closer the remaining eigenvalues lie, the longer the filter may be. It grows slowly, in case the block
        # has not yet seen the lowest of them.
        lowest = max(float(values[0] - errors[0]), 0)
        longer = min(_safe_degree(lowest, cut, top), 2 * degree, _HIGHEST_DEGREE_WITH_DEFLATION)
        degree = max(_safe_degree(0, cut, top), longer)
        active = _filtered(matrix, active, found, cut, top, degree)
        for _ in range(2):
            active = _orthonormal(_deflate_(active, found))
        values, active, errors = _rayleigh_ritz(operator, active)
        done = int((errors < TOLERANCE).cumprod(0).sum())
        if done:
            found_values, found = torch.cat([found_values, values[:done]]), torch.cat([found, active[:, :done]], 1)
            values, active, errors = values[done:], active[:, done:], errors[done:]
        if len(found_values) >= count:
            order = found_values.argsort(stable=True)[:count]
            return found_values[order], found[:, order]
    raise ArithmeticError(f"only {len(found_values)} of {count} eigenpairs converged in {_ROUNDS} rounds")


def _mm(a: Tensor, b: Tensor) -> Tensor:
    return matmul(a[None], b[None])[0]


def _upper_bound(operator: Sparse, start: Tensor) -> float:
    """From 30 Lanczos steps. The filter separates faster when it need not damp all of [cut, 2]."""
    basis = start / start.norm()
    for _ in range(min(30, len(start) - 1)):
        step = operator.times(basis[None, :, -1:])[0]
        for _ in range(2):
            step = step - basis @ (basis.T @ step)
        if step.norm() < 1e-4:
            return 2.0
        basis = torch.cat([basis, step / step.norm()], 1)
    values, _, errors = _rayleigh_ritz(operator, basis)
    return min(2.0, float(values[-1] + errors[-1]) + 0.03)


def _safe_degree(lowest: float, cut: float, top: float) -> int:
    """At which a filter that damps [cut, top] raises the eigenvalue `lowest` by the gain."""
    centre, radius = (top + cut) / 2, (top - cut) / 2
    return int(min(max(acosh(_GAIN) / acosh(max((centre - lowest) / radius, 1 + 1e-6)), 2), _HIGHEST_DEGREE))


def _filtered(matrix: sp.csr_array, block: Tensor, found: Tensor, cut: float, top: float, degree: int) -> Tensor:
    """A Chebyshev polynomial of the matrix that is small on [cut, top], applied to the block.

    It raises the vectors that are `found` fastest, so they are taken out before they can drown the others.
    """
    centre, radius = (top + cut) / 2, (top - cut) / 2
    doubled = Sparse(((centre * sp.eye_array(matrix.shape[0]) - matrix) * (2 / radius)).tocsr(), block.device)
    steps_between_deflations = _safe_degree(0, cut, top)
    pieces = []
    for piece in block.split(_COLUMNS_IN_CACHE if block.is_cpu else block.shape[1], 1):
        before = piece.contiguous()
        current = doubled.times(before[None])[0].mul_(0.5)
        for step in range(1, degree):
            if step % steps_between_deflations == 0:
                before, current = _deflate_(before, found), _deflate_(current, found)
            before, current = current, doubled.times(current[None])[0].sub_(before)
        pieces.append(current)
    return torch.cat(pieces, 1)


def _deflate_(block: Tensor, found: Tensor) -> Tensor:
    """Takes the directions that are `found` out of the block, in place."""
    if found.numel():
        add_product_(block[None], found[None], -_mm(found.T, block)[None])
    return block


def _orthonormal(block: Tensor) -> Tensor:
    """By the Gram matrix's Cholesky factor, which is all matrix products; by Householder QR where that fails."""
    gram = _mm(block.T, block).double()
    scale = gram.diagonal().rsqrt()
    factor, failed = torch.linalg.cholesky_ex(gram * scale * scale[:, None], upper=True)
    if failed or not factor.diagonal().min() > 3e-3:
        basis: Tensor = torch.linalg.qr(block).Q.contiguous()
        return basis
    return _mm(block, (scale[:, None] * factor.inverse()).float())


def _rayleigh_ritz(operator: Sparse, basis: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The best eigenvalues and vectors within an orthonormal basis, and their residuals."""
    projected = _mm(basis.T, operator.times(basis[None])[0]).double()
    values, turn = torch.linalg.eigh((projected + projected.T) / 2)
    vectors = _mm(basis, turn.float())
    return values.float(), vectors, residuals(operator, values.float(), vectors)
