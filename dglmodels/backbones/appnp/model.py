from __future__ import annotations

from torch import Tensor

from dglmodels.backbones.polynomial import Filtered, pagerank_weights
from dglmodels.kernels.optimizer import PerMember
from dglmodels.nn.runtime import Runtime


class APPNP(Filtered):
    """Z <- 0.9 S Z + 0.1 f(X), `order` times from Z = f(X)."""

    def __init__(
        self, runtime: Runtime, inputs: int, outputs: int, *, width: int, layers: int, dropout: PerMember, order: int
    ) -> None:
        super().__init__(runtime, inputs, outputs, width, layers, dropout, order)
        self._weights = pagerank_weights(order)[None].to(runtime.members.device)

    def coefficients(self) -> Tensor:
        return self._weights


MODEL = APPNP
