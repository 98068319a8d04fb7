"""The parameters of a backbone's training, beyond its rate, weight decay and epochs."""

from __future__ import annotations

from collections.abc import Iterator

from dglmodels.metrics import REGRESSION
from dglmodels.spec.config import Config
from dglmodels.spec.method import DataInfo
from dglmodels.spec.params import Param, Range

TRAINING_PARAMS = [
    Param(
        "backbone.patience",
        int,
        None,
        "Stop after this many epochs without a better validation score; null trains all epochs",
        at_least=1,
        search=Range(20, 200, log=True),
        per_member=True,
    ),
    Param("backbone.optimizer", str, "adam", "`sgd` has a momentum of 0.9", choices=("adam", "adamw", "sgd")),
    Param(
        "backbone.schedule",
        str,
        "constant",
        "How the rate falls after the warm-up. `step` divides it by 10 at a half and at three quarters",
        choices=("constant", "cosine", "linear", "step"),
    ),
    Param("backbone.warmup", int, 0, "Epochs over which the rate first rises", at_least=0, search=Range(0, 20)),
    Param(
        "backbone.clip",
        float,
        None,
        "The largest norm of the gradient; null is no limit",
        above=0,
        search=Range(0.1, 10, log=True),
        per_member=True,
    ),
    Param(
        "backbone.label_smoothing",
        float,
        0.0,
        "The share of each training label that is spread over all classes",
        at_least=0,
        below=1,
        search=Range(0, 0.3),
        per_member=True,
    ),
]


def training_problems(config: Config, info: DataInfo) -> Iterator[str]:
    if config["backbone.warmup"] > config["backbone.epochs"]:
        yield f"backbone.warmup = {config['backbone.warmup']} is more than backbone.epochs"
    if config["backbone.label_smoothing"] and info.learning_task == REGRESSION:
        yield "backbone.label_smoothing needs classes, and the task is regression"
