"""Proxy-Purifier: backbone, align, head; or all three in one joint stage."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from study.interface.method import DATA_PARTS, DataInfo, Default, Method, Stage
from study.interface.params import Config, Param, Range
from study.methods.analyses import ANALYSIS_PARAMS, analysis_stages
from study.methods.backbone_params import backbone_problems, model_defaults
from study.methods.export_types import model_types
from study.methods.knobs import decay, dropout, epochs, rate
from study.methods.proxy_purifier_costs import align_cost, head_cost, joint_cost
from study.methods.supervised import BACKBONE, BACKBONE_PARAMS

_STAGES = "study.methods.stages.proxy_purifier"
# Of the winners of search_spaces/proxy_purifier/joint-search.yaml, the best on validation nodes over all four settings.
_JOINT_DEFAULTS = {
    "backbone.dropout": 0.6091,
    "backbone.weight_decay": 6.718e-4,
    "backbone.lr": 6.532e-3,
    "purifier.width": 256,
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
        when=lambda c: c["proxy.depth"] > 1,
    ),
    Param("purifier.depth", int, 2, "Linear layers of the purifier; 0 is none", at_least=0, search=Range(0, 4)),
    Param(
        "purifier.width", int, 512, "Its hidden width", at_least=1, search=[128, 256, 512, 1024], when=_deep_purifier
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
    Param("align.kl_weight", float, 1e-3, "Weight of the regulariser", at_least=0, search=Range(1e-5, 1, log=True)),
    Param(
        "align.regularizer",
        str,
        "kl",
        "How distributions are matched",
        choices=("kl", "moments", "mmd"),
        when=lambda c: c["align.kl_weight"] > 0,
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
    ),
    Param(
        "align.classifier_input",
        str,
        "p",
        "Joint mode: what the classifier reads",
        choices=("z", "p", "both"),
        when=_joint,
    ),
    rate("align.lr", 1e-3),
    decay("align.weight_decay", 0.0),
    replace(
        epochs("align.epochs", 200, "Epochs; 0 leaves the module as it was drawn, as a control", least=0), when=_frozen
    ),
    Param("align.batch_size", int, None, "Nodes a step; null is the full batch", at_least=2, search=[128, 512, 2048]),
    rate("head.lr", 1e-2),
    decay("head.weight_decay", 0.0),
    epochs("head.epochs", 300),
    Param("analysis.diagnostics", bool, False, "Draw Section 3's densities and margins", indirect=True, when=_frozen),
]


def _defaults(given: Config, info: DataInfo) -> dict[str, Default]:
    joint = _JOINT_DEFAULTS if given.get("align.mode") == "joint" else {}
    found = {name: Default(value, "joint mode") for name, value in joint.items()}
    if given.get("data.setting") == "inductive":
        found["align.nodes"] = Default("train", "follows data.setting", derived=True)
    return found | model_defaults("backbone", given)


def _problems(config: Config, info: DataInfo) -> Iterator[str]:
    yield from backbone_problems(config, info)
    if config.get("align.mode") == "joint" and config["proxy.depth"] == 0:
        yield "proxy.depth = 0 leaves nothing to train jointly; align.weight = 0 is joint mode without text"


def _is_control(config: Config) -> bool:
    """With the wrong text, or with no alignment."""
    return config.get("align.targets") == "shuffled" or 0 in (config.get("align.epochs"), config.get("align.weight"))


_MODULE = ["proxy", "purifier", "align"]
_PACKED = ["purifier.dropout", "align.kl_weight", "align.lr", "align.weight_decay", "align.weight"]
_MODEL = ["backbone", "head", "joint"]
# Later stages read the backbone's parameters only to rebuild it, so its training settings may differ in their packs.
_REBUILT = [*(BACKBONE.varies or ())]

METHOD = Method(
    [*BACKBONE_PARAMS, *PARAMS, *ANALYSIS_PARAMS],
    [
        replace(BACKBONE, when=_frozen),
        Stage(
            "align",
            f"{_STAGES}:align_module",
            reads=["backbone", *_MODULE],
            data=DATA_PARTS,
            inputs=["backbone"],
            varies=_REBUILT + _PACKED,
            when=_aligns,
            cost=align_cost,
        ),
        Stage(
            "head",
            f"{_STAGES}:head",
            reads=["backbone", "head", "proxy.depth", "align.mode"],
            inputs=["backbone", "align"],
            varies=[*_REBUILT, "head.lr", "head.weight_decay"],
            when=_frozen,
            cost=head_cost,
        ),
        Stage(
            "joint",
            f"{_STAGES}:joint",
            reads=["backbone", *_MODULE],
            data=DATA_PARTS,
            varies=_REBUILT + _PACKED,
            when=_joint,
            cost=joint_cost,
        ),
        Stage(
            "diagnostics",
            "study.methods.stages.analyses:diagnostics",
            reads=["backbone"],
            data=DATA_PARTS,
            inputs=["backbone", "align", "head"],
            when=lambda config: config["analysis.diagnostics"] and _frozen(config),
            analysis=True,
        ),
        *analysis_stages("backbone", _MODEL),
    ],
    help="Compress a text encoder's knowledge into a graph model that runs without it",
    defaults=_defaults,
    problems=_problems,
    export="study.methods.stages.exports:model_file",
    export_types=model_types,
    is_control=_is_control,
)
