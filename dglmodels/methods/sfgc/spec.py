from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from dglmodels.backbones.cost import Workload, pass_cost
from dglmodels.condensation.coreset_spec import EMBED, coreset_problems, pick_stage
from dglmodels.condensation.published import usual_settings
from dglmodels.condensation.spec import condensing_method, keep_param, probe_cost, with_published
from dglmodels.spec.config import Config
from dglmodels.spec.costs import optimizer_cost, training_nodes
from dglmodels.spec.method import Cost, DataInfo, Stage
from dglmodels.spec.params import Param, Range, per_member_names
from dglmodels.spec.usual_params import epochs, learning_rate, weight_decay

_PUBLISHED = Path(__file__).with_name("published.csv")
_USUAL = usual_settings(_PUBLISHED)


def _rate(name: str, default: float, about: str, search: Range) -> Param:
    return replace(learning_rate(name, default, about), search=search)


PARAMS = [
    Param("experts.count", int, 10, "GCNs on the real graph. The authors have 200", at_least=1, search=Range(5, 50)),
    Param("experts.width", int, 256, "Their hidden width", at_least=1, search=[64, 128, 256]),
    Param("experts.optimizer", str, _USUAL["experts.optimizer"], "`sgd` has no momentum", choices=("adam", "sgd")),
    _rate("experts.lr", _USUAL["experts.lr"], "Their learning rate", Range(1e-4, 1, log=True)),
    weight_decay("experts.weight_decay", _USUAL["experts.weight_decay"], "Their weight decay"),
    Param("experts.starts", int, 4, "Epochs t of each from which a student may start", at_least=1, search=Range(1, 8)),
    epochs("experts.spacing_epochs", _USUAL["experts.spacing_epochs"], "Between those, from 0"),
    epochs("experts.span_epochs", _USUAL["experts.span_epochs"], "p: from a start to its target"),
    epochs("sfgc.epochs", 200, "Students, with one step on the features for each. The authors have 2,000"),
    epochs("sfgc.student_steps", 500, "q: a student's steps on the small graph"),
    _rate("sfgc.student_lr", 0.5, "η: their rate at first", Range(0.1, 1, log=True)),
    _rate("sfgc.feature_lr", 1e-4, "Learning rate of the features", Range(1e-5, 1e-2, log=True)),
    keep_param("sfgc.keep"),
]


def _stored_bytes(config: Config, info: DataInfo) -> float:
    weights = (info.features + info.classes) * config["experts.width"]
    return float(4 * config["experts.count"] * config["experts.starts"] * weights)


def _experts_cost(config: Config, info: DataInfo) -> Cost:
    width = config["experts.width"]
    epoch = pass_cost(Workload(layers=2, hops=2), width, info.classes, info, training_nodes(config, info)).repeated(3)
    epoch += optimizer_cost(info.features * width) + Cost(memory=3 * _stored_bytes(config, info))
    last_start = (config["experts.starts"] - 1) * config["experts.spacing_epochs"]
    return epoch.repeated(config["experts.count"] * (last_start + config["experts.span_epochs"]))


def _distill_cost(config: Config, info: DataInfo) -> Cost:
    nodes, width, steps = config["distill.nodes"], config["experts.width"], config["sfgc.student_steps"]
    student = Cost(exact_flops=6 * nodes**2 * width, values=20 * nodes * width, calls=45).repeated(steps)
    student += Cost(
        exact_flops=8 * nodes * width * info.features,
        values=4 * width * info.features,
        memory=16 * steps * nodes * width + 2 * _stored_bytes(config, info),
    )
    return student.repeated(config["sfgc.epochs"]) + probe_cost(config, info).repeated(11)


METHOD = condensing_method(
    "Condensation by matching GCNs' training trajectories",
    [
        EMBED,
        pick_stage("start", "dglmodels.methods.kcenter.stages:pick", EMBED),
        Stage(
            "experts",
            "dglmodels.methods.sfgc.experts:train_experts",
            reads=["experts"],
            seeded=False,
            cost=_experts_cost,
            uses_metric=False,
        ),
        Stage(
            "distill",
            "dglmodels.methods.sfgc.distill:match_trajectories",
            reads=["sfgc"],
            inputs=["start", "experts"],
            varies=[name for name in per_member_names(PARAMS) if name.startswith("sfgc.")],
            cost=_distill_cost,
            epochs="sfgc.epochs",
        ),
    ],
    PARAMS,
    with_published(_PUBLISHED),
    coreset_problems,
)
