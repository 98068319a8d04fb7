"""The synthetic eigenbasis U': where it starts, and the graph that it stands for."""

from __future__ import annotations

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from dglmodels.nn.graph import normalize_dense


def block_model_basis(y: Tensor, rng: np.random.Generator) -> Tensor:
    """Laplacian eigenvectors [N', N'], lowest first, of a block model with one block for each class in y."""
    block = y.cpu().numpy()
    inside = 1 / len(np.unique(block))
    chance = np.where(block[:, None] == block, inside, inside / 3)
    upper = torch.from_numpy(np.triu(rng.random(chance.shape) < chance, 1)).double()
    vectors: Tensor = torch.linalg.eigh(-normalize_dense((upper + upper.T)[None])[0]).eigenvectors
    return vectors.to(y.device, torch.float32)


def nearest_basis(x: Tensor, z: Tensor) -> Tensor:
    """The orthonormal U' [N', K] on which the rows of x [N', d] project most like the real projections z [K, d]."""
    left, _, right = torch.linalg.svd((F.normalize(x, dim=1) @ z.T).double(), full_matrices=False)
    basis: Tensor = (left @ right).float()
    return basis


def adjacency_from_basis(u: Tensor, values: Tensor, form: str) -> Tensor:
    """A' [M, N', N'] from the basis U' and the real eigenvalues Λ. The forms differ where U'U'ᵀ is not I."""
    if form == "filter":  # U' (I - Λ) U'ᵀ, as on the slides
        return (u * (1 - values)[:, None]) @ u.mT
    return torch.eye(u.shape[1], device=u.device) - (u * values[:, None]) @ u.mT  # I - U'ΛU'ᵀ, as in the authors' code
