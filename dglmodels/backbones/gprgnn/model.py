from __future__ import annotations

from torch import Tensor

from dglmodels.backbones.polynomial import LearntFilter, pagerank_weights


class GPRGNN(LearntFilter):
    """Σ_j g_j S^j f(X), where the gains g [M, order + 1] are learnt, starting from PageRank's weights."""

    def build_filter(self, order: int) -> None:
        self.gains = self.runtime.initializer.constant((order + 1,), pagerank_weights(order))

    def coefficients(self) -> Tensor:
        return self.gains


MODEL = GPRGNN
