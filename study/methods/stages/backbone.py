"""The supervised stage, which is also Proxy-Purifier's first."""

from __future__ import annotations

from dglmodels.predictor import Predictor
from dglmodels.supervised import Classifier, fit
from study.interface.output import Output
from study.methods.stages.common import backbone_config, scored
from study.worker.task import Pack


def train_backbone(pack: Pack) -> list[Output]:
    model = Classifier(
        pack.members, [backbone_config(task) for task in pack.tasks], pack.x.shape[2], pack.labels.classes
    )
    histories = fit(model, pack.problem)
    return scored(pack, Predictor.of(model), histories)
