from __future__ import annotations

from dglmodels.backbones.build import build_backbone
from dglmodels.classifier.fit import FitConfig, fit
from dglmodels.classifier.model import Classifier, Head
from dglmodels.classifier.predictor import Predictor
from dglmodels.classifier.stored import scored_outputs
from dglmodels.spec.config import construct
from dglmodels.spec.output import Output
from dglmodels.task import Pack


def train_backbone(pack: Pack) -> list[Output]:
    problem, params = pack.problem, pack.section("backbone")
    backbone = build_backbone(pack.runtime, problem.inputs, params["width"], params, problem.graph.is_two_way)
    model = Classifier(backbone, Head(pack.runtime, params["width"], problem.outputs, params["dropout"]))
    histories = fit(pack.trainer, model, problem, construct(FitConfig, params))
    return scored_outputs(Predictor.of(model), problem, histories)
