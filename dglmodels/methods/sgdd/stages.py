from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from dglmodels.kernels.optimizer import PerMember
from dglmodels.methods.gcond.condense import LearntEdges, MatchingConfig, condense
from dglmodels.methods.gcond.fast import first_layer_by_node
from dglmodels.methods.sgdd.model import TwoEdgeModels, inverse_power, label_roughness, transport_distance
from dglmodels.spec.config import construct
from dglmodels.spec.output import Output
from dglmodels.task import Pack


def match_gradients(pack: Pack) -> list[Output]:
    params = pack.section("sgdd")
    return condense(pack, construct(MatchingConfig, params), construct(BroadcastEdges, params, pack))


class BroadcastEdges(LearntEdges):
    has_replayable_penalty = False  # a GPU's eigensolver waits for the host

    def __init__(
        self, pack: Pack, *, real_nodes: int, transport_weight: PerMember, smoothness_weight: PerMember
    ) -> None:
        super().__init__()
        members, size = pack.members, pack.section("distill")["nodes"]
        self.model = TwoEdgeModels(pack.runtime, pack.problem.inputs, size)
        visible = np.arange(pack.graph.nodes) if pack.visible_nodes is None else np.sort(pack.visible_nodes)
        nodes = visible[:real_nodes]
        real_adjacency = torch.from_numpy(pack.graph.adjacency[nodes][:, nodes].toarray()).to(pack.device)
        self._real_inverse = inverse_power(real_adjacency[None], 1)
        self.plan = nn.Parameter(pack.runtime.initializer.uniform((len(nodes), size), 0.5).detach() + 0.5)
        self._transport_weight = members.tensor(transport_weight)
        self._smoothness_weight = members.tensor(smoothness_weight)

    def forward(self, x: Tensor) -> Tensor:
        model = self.model
        by_positions = first_layer_by_node(model.of_positions, model.positions)
        return model.after_first_layers(first_layer_by_node(model.of_features, x), by_positions)

    def penalty(self, adjacency: Tensor, y: Tensor) -> Tensor:
        transport = transport_distance(adjacency, self._real_inverse, self.plan)
        return self._transport_weight * transport + self._smoothness_weight * label_roughness(adjacency, y)
