from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from dglmodels.analyses.spec import ANALYSIS_PARAMS, analysis_stages
from dglmodels.backbones.cost import Workload, pass_cost
from dglmodels.classifier.spec import EXPORT_MODEL, model_types
from dglmodels.methods.supervised.spec import (
    BACKBONE_PARAMS,
    BACKBONE_STAGE,
    backbone_cost,
    backbone_defaults,
    backbone_problems,
)
from dglmodels.metrics import LEARNING_TASKS
from dglmodels.spec.config import Config
from dglmodels.spec.costs import optimizer_cost, text_width
from dglmodels.spec.method import Cost, DataInfo, Default, Method, Stage
from dglmodels.spec.params import Param, Range, per_member_names, with_defaults
from dglmodels.spec.usual_params import dropout, epochs, learning_rate, weight_decay

_FOLDER = "dglmodels.methods.text_student"
# Chosen on validation nodes of Cora and Citeseer. With a target for every node, a backbone needs little restraint.
_STUDENT = {
    "backbone.width": 64,
    "backbone.dropout": 0.2,
    "backbone.lr": 2e-2,
    "backbone.weight_decay": 1e-4,
    "backbone.epochs": 150,
}

PARAMS = [
    *with_defaults(BACKBONE_PARAMS, _STUDENT),
    Param("teachers.width", int, 64, "Hidden width of each teacher", at_least=1, search=[32, 64, 128, 256]),
    dropout("teachers.dropout", 0.5),
    learning_rate("teachers.lr", 1e-2),
    weight_decay("teachers.weight_decay", 5e-4, "Weight decay of those that read the features"),
    weight_decay("teachers.text_weight_decay", 5e-3, "Weight decay of those that read the text"),
    epochs("teachers.epochs", 100),
    Param(
        "teachers.text",
        str,
        "own",
        "What three of them read. `shuffled` is other nodes' text and `none` the features again, as controls",
        choices=("own", "shuffled", "none"),
    ),
    Param(
        "imitation.weight",
        float,
        3.0,
        "Weight of the teachers' answers beside the labels",
        at_least=0,
        search=Range(0.3, 30, log=True),
        per_member=True,
    ),
    Param(
        "imitation.temperature",
        float,
        0.5,
        "The teachers' logits are divided by it. Regression has none",
        above=0,
        search=Range(0.2, 2, log=True),
        per_member=True,
    ),
    Param(
        "imitation.nodes",
        str,
        "all",
        "Whose answers are imitated. `unscored` leaves out validation and test nodes",
        choices=("all", "unscored", "train"),
    ),
]


def _defaults(given: Config, info: DataInfo) -> dict[str, Default]:
    defaults = backbone_defaults(given, info)
    if given.get("data.setting") == "inductive":
        defaults["imitation.nodes"] = Default("train", "follows data.setting", derived=True)
    return defaults


def _problems(config: Config, info: DataInfo) -> Iterator[str]:
    yield from backbone_problems(config, info)
    if config["data.setting"] == "inductive" and config["imitation.nodes"] != "train":
        yield f"imitation.nodes = {config['imitation.nodes']}: inductive training sees only the nodes of `train`"


def _teachers_cost(config: Config, info: DataInfo) -> Cost:
    width = config["teachers.width"]
    forward = pass_cost(Workload(layers=2, hops=4, smooths_outputs=True), width, info.classes, info, None)
    epoch = forward.repeated(4) + optimizer_cost(width * info.features)
    return epoch.repeated(3 * config["teachers.epochs"])


def _text_teachers_cost(config: Config, info: DataInfo) -> Cost:
    width = text_width(info)
    return _teachers_cost(config, replace(info, features=width, filled=info.nodes * width))


_PER_MEMBER = per_member_names(PARAMS)
_TEACHING = ["teachers.width", "teachers.dropout", "teachers.lr", "teachers.epochs"]


def _feature_teachers(name: str, when: Callable[[Config], bool] | None = None) -> Stage:
    function, reads = f"{_FOLDER}.teachers:teach_from_features", [*_TEACHING, "teachers.weight_decay"]
    return Stage(name, function, reads=reads, varies=_PER_MEMBER, when=when, cost=_teachers_cost)


_TEACHER_STAGES = [
    _feature_teachers("feature_teachers"),
    _feature_teachers("control_teachers", lambda config: config["teachers.text"] == "none"),
    Stage(
        "text_teachers",
        f"{_FOLDER}.teachers:teach_from_text",
        reads=[*_TEACHING, "teachers.text_weight_decay", "teachers.text"],
        data=["edges", "labels", "text"],
        varies=_PER_MEMBER,
        when=lambda config: config["teachers.text"] != "none",
        cost=_text_teachers_cost,
    ),
]

METHOD = Method(
    [*PARAMS, *ANALYSIS_PARAMS],
    [
        BACKBONE_STAGE,
        *_TEACHER_STAGES,
        Stage(
            "student",
            f"{_FOLDER}.student:train_student",
            reads=["backbone", "imitation", "teachers.text"],
            inputs=["backbone", *(stage.name for stage in _TEACHER_STAGES)],
            varies=_PER_MEMBER,
            cost=lambda config, info: backbone_cost(config, info, whole_graph=True),
            epochs="backbone.epochs",
        ),
        *analysis_stages("backbone", ["student"]),
    ],
    help="A backbone that imitates teachers which read the text, and then runs without it",
    defaults=_defaults,
    problems=_problems,
    export=EXPORT_MODEL,
    export_types=model_types,
    is_control=lambda config: config["teachers.text"] == "shuffled",
    learning_tasks=LEARNING_TASKS,
)
