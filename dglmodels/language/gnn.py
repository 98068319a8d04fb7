"""A backbone on features that a language model has made."""

from __future__ import annotations

from collections.abc import Mapping

from torch import Tensor

from dglmodels.classifier.build import classifier_of
from dglmodels.classifier.config import FitConfig
from dglmodels.classifier.fit import fit
from dglmodels.classifier.model import Classifier
from dglmodels.classifier.predictor import Predictor
from dglmodels.classifier.readout import Readout
from dglmodels.nn.graph import Graph
from dglmodels.nn.weights import Weights
from dglmodels.spec.config import section
from dglmodels.task import Task
from dglmodels.training.log import History
from dglmodels.training.problem import Problem


def new_gnn(task: Task, inputs: int) -> Classifier:
    """By the section `backbone`. Each call draws new weights."""
    return classifier_of(task.pack.runtime, inputs, task.classes, task.section("backbone"))


def train_gnn(task: Task, graph: Graph, x: Tensor, model: Classifier | None = None) -> tuple[Predictor, History]:
    """On x [1, N, F]."""
    model = model or new_gnn(task, x.shape[2])
    (history,) = fit(
        task.pack.trainer, model, Problem(graph, x, task.pack.labels), FitConfig.of(task.section("backbone"))
    )
    return Predictor.of(model), history


def restored(model: Classifier, weights: Weights) -> Predictor:
    model.backbone.load_state_dict(section(weights, "backbone"))
    readout = section(weights, "readout")
    return Predictor(model.backbone, Readout.from_weights(readout) if readout else None)


def joined(histories: Mapping[str, History]) -> History:
    """Of a stage that trains several models."""
    curves = {f"{part}_{name}": curve for part, each in histories.items() for name, curve in each.curves.items()}
    return History(curves, None, next((each.diverged_at for each in histories.values() if each.diverged_at), None))
