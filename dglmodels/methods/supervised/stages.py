from __future__ import annotations

from dglmodels.classifier.build import new_classifier
from dglmodels.classifier.config import FitConfig
from dglmodels.classifier.fit import fit
from dglmodels.classifier.predictor import Predictor
from dglmodels.classifier.stored import scored_outputs
from dglmodels.spec.output import Output
from dglmodels.task import Pack


def train_backbone(pack: Pack) -> list[Output]:
    problem, params = pack.problem, pack.section("backbone")
    model = new_classifier(pack.runtime, problem, params)
    histories = fit(pack.trainer, model, problem, FitConfig.of(params))
    return scored_outputs(Predictor.of(model), problem, histories)
