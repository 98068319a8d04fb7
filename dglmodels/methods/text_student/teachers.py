"""Three small teachers that look far, near and not at all along the edges. Each stage stores `outputs` [3, N, C]."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from dglmodels.backbones.appnp.model import APPNP
from dglmodels.backbones.base import Backbone
from dglmodels.backbones.gcn.model import GCN
from dglmodels.backbones.layered import StackConfig
from dglmodels.backbones.mlp.model import MLP
from dglmodels.classifier.config import FitConfig
from dglmodels.classifier.fit import fit
from dglmodels.classifier.model import Classifier
from dglmodels.classifier.predictor import Predictor
from dglmodels.kernels.optimizer import PerMember
from dglmodels.spec.output import Output
from dglmodels.task import Pack
from dglmodels.training.problem import Problem

_FAR_HOPS = 10


def teach_from_features(pack: Pack) -> list[Output]:
    return _teach(pack, pack.problem, pack.section("teachers")["weight_decay"])


def teach_from_text(pack: Pack) -> list[Output]:
    params, text = pack.section("teachers"), pack.text.float()
    seen = text if pack.visible_nodes is None else text[torch.from_numpy(pack.visible_nodes)]
    spread = seen.var(0, correction=0).mean().clamp(min=1e-12).sqrt()
    standardized = (text - seen.mean(0)).div_(spread)
    if params["text"] == "shuffled":
        standardized = standardized[torch.from_numpy(np.random.default_rng(0).permutation(len(text)))]
    return _teach(pack, Problem(pack.graph, standardized[None], pack.labels), params["text_weight_decay"])


def _teach(pack: Pack, problem: Problem, weight_decay: PerMember) -> list[Output]:
    params = pack.section("teachers")
    training = FitConfig(lr=params["lr"], weight_decay=weight_decay, epochs=params["epochs"])
    outputs = []
    for backbone in _new_teachers(pack, problem):
        teacher = Classifier(backbone)
        fit(pack.trainer, teacher, problem, training)
        outputs.append(Predictor.of(teacher)(problem.graph, problem.x))
    return [Output(tensors={"outputs": own}) for own in torch.stack(outputs, 1).half()]


def _new_teachers(pack: Pack, problem: Problem) -> Iterator[Backbone]:
    params, sizes = pack.section("teachers"), (pack.runtime, problem.inputs, problem.outputs)
    shape: dict[str, Any] = {"width": params["width"], "layers": 2, "dropout": params["dropout"]}
    yield APPNP(*sizes, **shape, order=_FAR_HOPS)
    yield GCN(*sizes, stack=StackConfig(**shape, two_way=problem.graph.is_two_way))
    yield MLP(*sizes, **shape)
