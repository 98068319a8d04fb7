from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from dglmodels.analyses.spec import ANALYSIS_PARAMS, analysis_stages
from dglmodels.classifier.spec import EXPORT_MODEL, model_types
from dglmodels.methods.proxy_purifier.costs import align_cost, head_cost, joint_cost
from dglmodels.methods.supervised.spec import (
    BACKBONE_PARAMS,
    BACKBONE_STAGE,
    backbone_defaults,
    backbone_problems,
    sampling_params,
)
from dglmodels.metrics import CLASSIFICATION, LEARNING_TASKS
from dglmodels.spec.config import Config
from dglmodels.spec.method import DataInfo, Default, Method, Stage
from dglmodels.spec.params import Param, Range, per_member_names
from dglmodels.spec.usual_params import dropout, epochs, learning_rate, weight_decay

_STAGES = "dglmodels.methods.proxy_purifier.stages"
# Tuned on validation nodes by search_spaces/proxy_purifier/joint-search.yaml: of its winners, the one that is best
# over both of its graphs and both of its splits.
_JOINT_DEFAULTS = {
    "backbone.dropout": 0.6091,
    "backbone.weight_decay": 6.718e-4,
    "backbone.lr": 6.532e-3,
    "align.targets": "standardized",
    "align.lr": 1.471e-3,
}


def _joint(config: Config) -> bool:
    return bool(config["align.mode"] == "joint")


def _frozen(config: Config) -> bool:
    return not _joint(config)


def _aligns(config: Config) -> bool:
    return _frozen(config) and config["proxy.depth"] > 0


def _deep_purifier(config: Config) -> bool:
    return bool(config["purifier.depth"] > 1)


PARAMS = [
    Param(
        "proxy.depth",
        int,
        1,
        "Linear layers of the proxy; 0 is no compression, the head on z",
        at_least=0,
        search=Range(1, 3),
    ),
    Param(
        "proxy.width",
        int,
        2048,
        "Its hidden width",
        at_least=1,
        search=[256, 512, 1024, 2048],
        when=lambda config: config["proxy.depth"] > 1,
    ),
    Param("purifier.depth", int, 2, "Linear layers of the purifier; 0 is none", at_least=0, search=Range(0, 4)),
    Param(
        "purifier.width",
        int,
        64,
        "Its hidden width; the paper's is 512",
        at_least=1,
        search=[64, 128, 256, 512, 1024],
        when=_deep_purifier,
    ),
    dropout("purifier.dropout", 0.1, when=_deep_purifier),
    Param(
        "align.mode",
        str,
        "frozen",
        "`joint` trains the backbone along, on labels and text at once",
        choices=("frozen", "joint"),
    ),
    Param(
        "align.loss", str, "squared", "The error of each node; `cosine` is Appendix B's", choices=("squared", "cosine")
    ),
    Param(
        "align.kl_weight",
        float,
        1e-3,
        "Weight of the regulariser",
        at_least=0,
        search=Range(1e-5, 1, log=True),
        per_member=True,
    ),
    Param(
        "align.regularizer",
        str,
        "kl",
        "How distributions are matched",
        choices=("kl", "moments", "mmd"),
        when=lambda config: config["align.kl_weight"] > 0,
    ),
    Param("align.nodes", str, "all", "`all` reads every node's text, never a test label", choices=("all", "train")),
    Param(
        "align.targets",
        str,
        "raw",
        "`shuffled` deals the mode's default targets to the wrong nodes, as a control",
        choices=("raw", "standardized", "shuffled"),
        search=["raw", "standardized"],
    ),
    Param(
        "align.smoothing",
        int,
        0,
        "Rounds of averaging the targets with their neighbours'",
        at_least=0,
        search=Range(0, 3),
    ),
    Param(
        "align.weight",
        float,
        24.85,
        "Joint mode: weight of alignment beside the labels; 0 is the control",
        at_least=0,
        search=Range(0.3, 100, log=True),
        when=_joint,
        per_member=True,
    ),
    Param(
        "align.classifier_input",
        str,
        "p",
        "Joint mode: what the classifier reads",
        choices=("z", "p", "both"),
        when=_joint,
    ),
    learning_rate("align.lr", 1e-3),
    weight_decay("align.weight_decay", 0.0),
    epochs("align.epochs", 200, "Epochs; 0 leaves the module as it was drawn, as a control", least=0, when=_frozen),
    Param("align.batch_size", int, None, "Nodes a step; null is the full batch", at_least=2, search=[128, 512, 2048]),
    learning_rate("head.lr", 1e-2),
    weight_decay("head.weight_decay", 0.0),
    epochs("head.epochs", 300),
    Param("analysis.diagnostics", bool, False, "Draw Section 3's densities and margins", indirect=True, when=_frozen),
]


def _defaults(given: Config, info: DataInfo) -> dict[str, Default]:
    joint = _JOINT_DEFAULTS if given.get("align.mode") == "joint" else {}
    found = {name: Default(value, "joint mode") for name, value in joint.items()}
    if given.get("data.setting") == "inductive":
        found["align.nodes"] = Default("train", "follows data.setting", derived=True)
    return found | backbone_defaults(given, info)


def _problems(config: Config, info: DataInfo) -> Iterator[str]:
    yield from backbone_problems(config, info)
    if config.get("backbone.head") is False:
        yield "backbone.head = false makes the module's outputs the logits, and this method needs its embeddings"
    if config.get("analysis.diagnostics") and info.learning_task != CLASSIFICATION:
        yield f"analysis.diagnostics draws margins between classes, and the task is {info.learning_task}"
    if config.get("align.mode") == "joint" and config["proxy.depth"] == 0:
        yield "proxy.depth = 0 leaves nothing to train jointly; align.weight = 0 is joint mode without text"


def _is_control(config: Config) -> bool:
    """With the wrong text, or with no alignment."""
    return config.get("align.targets") == "shuffled" or 0 in (config.get("align.epochs"), config.get("align.weight"))


_WITH_TEXT = ("edges", "features", "labels", "text")
_MODULE = ["proxy", "purifier", "align"]
_PER_MEMBER = per_member_names([*BACKBONE_PARAMS, *PARAMS])

METHOD = Method(
    [*BACKBONE_PARAMS, *sampling_params(_frozen), *PARAMS, *ANALYSIS_PARAMS],
    [
        replace(BACKBONE_STAGE, when=_frozen),
        Stage(
            "align",
            f"{_STAGES}:align_module",
            reads=["backbone", *_MODULE],
            data=_WITH_TEXT,
            inputs=["backbone"],
            varies=_PER_MEMBER,
            when=_aligns,
            uses_metric=False,
            cost=align_cost,
            epochs="align.epochs",
        ),
        Stage(
            "head",
            f"{_STAGES}:train_head",
            reads=["backbone", "head", "proxy.depth", "align.mode"],
            inputs=["backbone", "align"],
            varies=_PER_MEMBER,
            when=_frozen,
            cost=head_cost,
        ),
        Stage(
            "joint",
            f"{_STAGES}:train_jointly",
            reads=["backbone", *_MODULE],
            data=_WITH_TEXT,
            varies=_PER_MEMBER,
            when=_joint,
            cost=joint_cost,
            epochs="backbone.epochs",
        ),
        Stage(
            "diagnostics",
            "dglmodels.methods.proxy_purifier.diagnostics:diagnostics",
            reads=["backbone"],
            data=_WITH_TEXT,
            inputs=["backbone", "align", "head"],
            when=lambda config: config["analysis.diagnostics"] and _frozen(config),
            analysis=True,
        ),
        *analysis_stages("backbone", ["backbone", "head", "joint"]),
    ],
    help="Compress a text encoder's knowledge into a graph model that runs without it",
    defaults=_defaults,
    problems=_problems,
    export=EXPORT_MODEL,
    export_types=model_types,
    is_control=_is_control,
    learning_tasks=LEARNING_TASKS,
)
