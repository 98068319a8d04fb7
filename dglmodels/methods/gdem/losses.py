"""GDEM's three losses, as written, for one model. `fast_losses.py` has the forms that train.

A basis U [N, K] holds K eigenvectors, with their eigenvalues Λ [K], and X [N, d] holds the features. A prime marks the
synthetic graph's, and n scales a row to unit length. The published α, β and γ hold only with these divisors.
"""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor


def projections(u: Tensor, x: Tensor) -> Tensor:
    """z_k = n(u_kᵀ X): how the features project on each eigenvector, [K, d]."""
    return F.normalize(u.T @ x, dim=1)


def class_directions(u: Tensor, values: Tensor, x: Tensor, membership: Tensor) -> Tensor:
    """h_c = n(the mean over class c of U (I - Λ) Uᵀ X), [C, d]. `membership` [N, C] marks each class's nodes."""
    filtered = u @ torch.diag(1 - values) @ u.T @ x
    return F.normalize(membership.T @ filtered, dim=1)


def matching_loss(real_z: Tensor, synthetic_z: Tensor) -> Tensor:
    """L_e = 1 / (K d²) Σ_k |z_k z_kᵀ - z'_k z'_kᵀ|²"""
    real_subspaces = real_z[:, :, None] * real_z[:, None]  # [K, d, d]
    synthetic_subspaces = synthetic_z[:, :, None] * synthetic_z[:, None]
    return (real_subspaces - synthetic_subspaces).square().mean()


def discrimination_loss(real_h: Tensor, synthetic_h: Tensor) -> Tensor:
    """L_d = 1 / C² Σ_ij (<h_i, h'_j> - δ_ij)²"""
    return (real_h @ synthetic_h.T - torch.eye(len(real_h))).square().mean()


def orthogonality_loss(synthetic_u: Tensor) -> Tensor:
    """L_o = 1 / K² |U'ᵀ U' - I|²"""
    return (synthetic_u.T @ synthetic_u - torch.eye(synthetic_u.shape[1])).square().mean()
