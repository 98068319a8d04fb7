from __future__ import annotations

from collections.abc import Iterator
from importlib.util import find_spec

from dglmodels.language.spec import (
    CLASS_NAMES,
    SMALL_DECODER,
    language_method,
    model_params,
    reading_cost,
    tuning_params,
)
from dglmodels.spec.config import Config
from dglmodels.spec.costs import training_nodes
from dglmodels.spec.method import Cost, DataInfo, Stage
from dglmodels.spec.params import Param, Range
from dglmodels.spec.usual_params import dropout, epochs, learning_rate, weight_decay

_STAGES = "dglmodels.methods.lingugkd.stages"

PARAMS = [
    *model_params("decoder", SMALL_DECODER, 128),
    CLASS_NAMES,
    *tuning_params("teacher", lr=2e-4, decay=0.0, passes=1, batch_size=4),
    Param("teacher.rank", int, 8, "The rank of its LoRA matrices", at_least=1, search=[4, 8, 16]),
    Param("teacher.neighbours", int, 4, "The most whose titles a prompt shows", at_least=1, search=Range(2, 10)),
    Param("student.width", int, 1024, "The GAT's width, a multiple of its 4 heads", at_least=4, search=[256, 1024]),
    dropout("student.dropout", 0.5),
    learning_rate("student.lr", 1e-4),
    weight_decay("student.weight_decay", 0.01),
    epochs("student.epochs", 300),
]


def _problems(config: Config, info: DataInfo) -> Iterator[str]:
    if find_spec("peft") is None:
        yield 'lingugkd needs the package peft. In the project\'s clone, run: pip install ".[lora]"'
    if config["student.width"] % 4:
        yield f"student.width = {config['student.width']} must be a multiple of 4"


def _teacher_cost(config: Config, info: DataInfo) -> Cost:
    passes = 3 * training_nodes(config, info) * (1 + 2 * config["teacher.epochs"])
    return reading_cost(config, "decoder", passes, more_tokens=80)


def _student_cost(config: Config, info: DataInfo) -> Cost:
    width, train = config["student.width"], training_nodes(config, info)
    epoch = Cost(
        flops=12 * info.nodes * width**2 + 20 * train**2 * width, memory=100 * info.nodes * width + 60 * train**2
    )
    return epoch.repeated(config["student.epochs"])


METHOD = language_method(
    "A GAT that is distilled from a decoder tuned with LoRA",
    PARAMS,
    [
        Stage(
            "teacher",
            "dglmodels.methods.lingugkd.teacher:teach",
            reads=["decoder", "prompt", "teacher"],
            data=["edges", "labels", "texts"],
            uses_metric=False,
            cost=_teacher_cost,
        ),
        Stage("student", f"{_STAGES}:train_student", reads=["student"], inputs=["teacher"], cost=_student_cost),
    ],
    f"{_STAGES}:new_node",
    _problems,
)
