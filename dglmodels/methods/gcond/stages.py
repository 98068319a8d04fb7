from __future__ import annotations

from torch import Tensor

from dglmodels.kernels.optimizer import PerMember
from dglmodels.methods.gcond.condense import LearntEdges, MatchingConfig, condense
from dglmodels.methods.gcond.fast import synthetic_adjacency
from dglmodels.methods.gcond.model import EdgeModel
from dglmodels.nn.runtime import Runtime
from dglmodels.spec.config import construct
from dglmodels.spec.output import Output
from dglmodels.task import Pack


def match_gradients(pack: Pack) -> list[Output]:
    params = pack.section("gcond")
    edges = ThresholdedEdges(pack.runtime, pack.problem.inputs, params["threshold"])
    return condense(pack, construct(MatchingConfig, params), edges)


class ThresholdedEdges(LearntEdges):
    def __init__(self, runtime: Runtime, inputs: int, threshold: PerMember) -> None:
        super().__init__()
        self.model = EdgeModel(runtime, inputs)
        self._threshold = runtime.members.tensor(threshold)[:, None, None]

    def forward(self, x: Tensor) -> Tensor:
        return synthetic_adjacency(self.model, x)

    def finished(self, adjacency: Tensor) -> Tensor:
        return adjacency.masked_fill(adjacency < self._threshold, 0)
