from __future__ import annotations

from math import comb

import numpy as np
import torch
from torch import Tensor

from dglmodels.backbones.polynomial import LearntFilter


class BernNet(LearntFilter):
    """2^-k Σ_j binom(k, j) ReLU(θ_j) (I + S)^j (I - S)^(k - j) f(X), where k is the order.

    Expanded in powers of S, this takes k products with S, where the sum as written takes k (k + 3) / 2.
    """

    def build_filter(self, order: int) -> None:
        plus, minus = np.polynomial.Polynomial([0.5, 0.5]), np.polynomial.Polynomial([0.5, -0.5])
        basis = np.stack([(comb(order, j) * plus**j * minus ** (order - j)).coef for j in range(order + 1)])
        self._basis = torch.tensor(basis, dtype=torch.float32, device=self.runtime.members.device)  # [j, power of S]
        self.theta = self.runtime.initializer.constant((order + 1,), 1)

    def coefficients(self) -> Tensor:
        return (self.theta.relu()[:, :, None] * self._basis).sum(1)


MODEL = BernNet
