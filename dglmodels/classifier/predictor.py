"""A trained classifier, in the form that is stored, scored and exported."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from dglmodels.backbones.base import Backbone
from dglmodels.classifier.model import Classifier
from dglmodels.classifier.readout import Affine, Readout
from dglmodels.nn.features import Features, feature_rows
from dglmodels.nn.graph import Graph, Structure
from dglmodels.nn.weights import member_weights, with_prefix
from dglmodels.training.learning_task import Calibration


@dataclass(frozen=True)
class Predictor:
    """Its outputs are readout(z) with z = ReLU(backbone), or without a readout the backbone's. All in float32.

    Its predictions are those outputs, calibrated: logits, or for regression numbers in the labels' unit.
    """

    backbone: Backbone
    readout: Readout | None
    calibration: Calibration | None = None

    def embed(self, graph: Structure, x: Features) -> Tensor:
        with self.backbone.runtime.precision.exact():
            outputs: Tensor = self.backbone.eval()(graph, x)
            return outputs.relu_() if self.readout else outputs

    def __call__(self, graph: Structure, x: Features) -> Tensor:
        z = self.embed(graph, x)
        with torch.no_grad():
            outputs = self.readout.in_pieces(z) if self.readout else z
        return self.calibration(outputs) if self.calibration else outputs

    def of_node(self, graph: Graph, x: Features, node: int) -> Tensor:
        """[C] in a pack of one, from no more of the graph than it depends on."""
        if self.backbone.hops is None:
            return self(graph, x)[0, node]
        field = graph.around(np.array([node]), self.backbone.hops)
        return self(field, feature_rows(x, field.nodes))[0, 0]

    def weights(self) -> list[dict[str, Tensor]]:
        """Each member's, without the calibration."""
        members, state = len(self.backbone.runtime.members), self.backbone.state_dict()
        weights = [with_prefix("backbone", member_weights(state, member, members)) for member in range(members)]
        if self.readout:
            for member, own in enumerate(weights):
                own |= with_prefix("readout", self.readout.weights(member))
        return weights

    @staticmethod
    def of(model: Classifier) -> Predictor:
        return Predictor(model.backbone, Readout(Affine.of(model.head.linear)) if model.head else None)
