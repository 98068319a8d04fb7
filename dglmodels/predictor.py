"""A trained model in the form that is stored, scored and exported."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from dglmodels.backbones.base import Backbone, BackboneConfig
from dglmodels.backbones.registry import build_backbone
from dglmodels.core.features import Features
from dglmodels.core.graph import Graph
from dglmodels.core.members import Members, Weights, pack
from dglmodels.readout import Affine, Readout
from dglmodels.supervised import Classifier


@dataclass(frozen=True)
class Predictor:
    """Logits are readout(z) with z = ReLU(backbone), or without a readout the backbone's outputs. All in float32."""

    backbone: Backbone
    readout: Readout | None

    def embed(self, graph: Graph, x: Features) -> Tensor:
        with self.backbone.members.exact():
            outputs: Tensor = self.backbone.eval()(graph, x)
            return outputs.relu_() if self.readout else outputs

    def __call__(self, graph: Graph, x: Features) -> Tensor:
        z = self.embed(graph, x)
        with self.backbone.members.exact():
            return self.readout.in_pieces(z) if self.readout else z

    def weights(self) -> list[dict[str, Tensor]]:
        return [
            {f"backbone.{name}": value for name, value in backbone.items()} | self.readout_weights(member)
            for member, backbone in enumerate(self.backbone.members.unpack(self.backbone))
        ]

    def readout_weights(self, member: int) -> dict[str, Tensor]:
        weights = self.readout.weights(member) if self.readout else {}
        return {f"readout.{name}": value for name, value in weights.items()}

    @staticmethod
    def of(model: Classifier) -> Predictor:
        return Predictor(model.backbone, Readout(Affine.of(model.head)) if model.head else None)

    @staticmethod
    def from_weights(
        members: Members, configs: Sequence[BackboneConfig], inputs: int, classes: int, weights: Sequence[Weights]
    ) -> Predictor:
        readout = pack(weights, "readout.")
        backbone = build_backbone(members, configs, inputs, configs[0].width if readout else classes)
        backbone.load_state_dict(pack(weights, "backbone."))
        return Predictor(backbone, Readout.from_weights(readout) if readout else None)
