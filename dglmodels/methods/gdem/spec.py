from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from dglmodels.condensation.published import published_defaults, usual_settings
from dglmodels.condensation.spec import condensation_defaults, condensing_method, size_problems
from dglmodels.spec.config import Config
from dglmodels.spec.costs import optimizer_cost
from dglmodels.spec.method import Cost, DataInfo, Default, Stage
from dglmodels.spec.params import Param, Range, per_member_names
from dglmodels.spec.usual_params import dropout, epochs, learning_rate, weight_decay

_PUBLISHED = Path(__file__).with_name("published.csv")
_USUAL = usual_settings(_PUBLISHED)


def _loss_weight(name: str, loss: str, low: float, high: float) -> Param:
    about, search = f"Weight of the {loss} loss", Range(low, high, log=True)
    return Param(name, float, _USUAL[name], about, at_least=0, search=search, per_member=True)


PARAMS = [
    Param(
        "distill.eigenvectors",
        int,
        None,
        "K. Default: the number of nodes",
        at_least=1,
        search=Range(4, 120),
        per_member=True,
    ),
    Param(
        "distill.eigenvector_share",
        float,
        None,
        "K as a share of the nodes",
        above=0,
        at_most=1,
        search=Range(0.1, 1),
        indirect=True,
    ),
    Param(
        "distill.low_share",
        float,
        _USUAL["distill.low_share"],
        "Share of K from the low end of the spectrum",
        at_least=0,
        at_most=1,
        search=Range(0.5, 1),
        per_member=True,
    ),
    _loss_weight("distill.alpha", "eigenbasis", 1e-4, 10),
    _loss_weight("distill.beta", "discrimination", 1e-8, 1e-2),
    _loss_weight("distill.gamma", "orthogonality", 1e-3, 10),
    epochs("distill.epochs", _USUAL["distill.epochs"], "Steps in all"),
    Param(
        "distill.basis_steps",
        int,
        _USUAL["distill.basis_steps"],
        "τ1: steps on the basis in each turn",
        at_least=1,
        search=Range(1, 20),
    ),
    Param(
        "distill.feature_steps",
        int,
        _USUAL["distill.feature_steps"],
        "τ2: steps on the features in each turn",
        at_least=1,
        search=Range(1, 20),
    ),
    learning_rate("distill.basis_lr", _USUAL["distill.basis_lr"], "Learning rate of the basis"),
    learning_rate("distill.feature_lr", _USUAL["distill.feature_lr"], "Learning rate of the features"),
    Param(
        "distill.adjacency",
        str,
        "laplacian",
        "`laplacian` is I - U'ΛU'ᵀ; `filter` is the slides' U'(I - Λ)U'ᵀ",
        choices=("laplacian", "filter"),
    ),
    epochs("init.mlp_epochs", _USUAL["init.mlp_epochs"], "Epochs of the perceptron that shapes the initial features"),
    learning_rate("init.mlp_lr", _USUAL["init.mlp_lr"], "Its learning rate"),
    weight_decay("init.mlp_weight_decay", _USUAL["init.mlp_weight_decay"], "Its weight decay"),
    dropout("init.mlp_dropout", _USUAL["init.mlp_dropout"], "Its dropout rate"),
    epochs("init.epochs", _USUAL["init.epochs"], "Steps on the initial features", least=0),
    learning_rate("init.lr", _USUAL["init.lr"], "Their learning rate"),
    weight_decay("init.weight_decay", _USUAL["init.weight_decay"], "Their weight decay"),
]


def _from_share(share: float, nodes: int) -> int:
    return max(1, round(share * nodes))


def _defaults(given: Config, info: DataInfo) -> dict[str, Default]:
    found = condensation_defaults(given, info)
    nodes = given.get("distill.nodes", found["distill.nodes"].value)
    count = _from_share(given.get("distill.eigenvector_share", 1), nodes)
    found |= published_defaults(_PUBLISHED, nodes, info)
    return found | {"distill.eigenvectors": Default(count, "follows distill.nodes", derived=True)}


def _problems(config: Config, info: DataInfo) -> Iterator[str]:
    yield from size_problems(config, info)
    count, nodes, share = (config[f"distill.{name}"] for name in ("eigenvectors", "nodes", "eigenvector_share"))
    if count > nodes:
        yield f"distill.eigenvectors = {count} is more than distill.nodes = {nodes}; only that many can be orthogonal"
    elif count > info.largest_component:
        among = " of the training nodes" if config["data.setting"] == "inductive" else ""
        yield (
            f"distill.eigenvectors = {count} is more than the {info.largest_component} nodes of the largest connected "
            f"component{among}. Lower it, or distill.nodes, which it follows by default"
        )
    if config["data.features"] == "given" and not info.filled:
        yield "GDEM matches the features, and with data.features = given they are all zero"
    elif config["data.features"] == "given" and config["data.normalize"] == "standard" and not info.features_vary:
        yield "GDEM matches the features, and data.normalize = standard makes these constant ones all zero"
    if share is not None and count != _from_share(share, nodes):
        yield f"distill.eigenvectors = {count} contradicts distill.eigenvector_share = {share:g}; give one of them"


def _spectrum_cost(config: Config, info: DataInfo) -> Cost:
    if info.nodes < 3000:
        return Cost(exact_flops=25 * info.nodes**3, memory=32 * info.nodes**2)
    block = info.nodes * (1.25 * config["distill.nodes"] + 16)
    return Cost(values=600 * block * (1 + info.edges / info.nodes / 4), memory=40 * block)


def _init_cost(config: Config, info: DataInfo) -> Cost:
    step = Cost(flops=1024 * config["distill.nodes"] * info.features, calls=50) + optimizer_cost(256 * info.features)
    return step.repeated(config["init.epochs"] + config["init.mlp_epochs"])


def _distill_cost(config: Config, info: DataInfo) -> Cost:
    nodes, feature_steps = config["distill.nodes"], config["distill.feature_steps"]
    any_step = Cost(exact_flops=20 * nodes**3, calls=70, memory=80 * nodes**2)
    feature_step = Cost(
        exact_flops=8 * nodes**2 * info.features, values=8 * nodes * info.features, memory=48 * nodes * info.features
    )
    share = feature_steps / (feature_steps + config["distill.basis_steps"])
    return (any_step + feature_step.repeated(share)).repeated(config["distill.epochs"])


METHOD = condensing_method(
    "Distil a graph to a few nodes by matching its eigenbasis",
    [
        Stage(
            "spectrum",
            "dglmodels.methods.gdem.spectrum:find_spectrum",
            reads=["distill.nodes"],
            data=["edges"],
            seeded=False,
            cost=_spectrum_cost,
        ),
        Stage(
            "init",
            "dglmodels.methods.gdem.initial:initialize",
            reads=["distill.nodes", "init"],
            varies=per_member_names(PARAMS),
            cost=_init_cost,
            uses_metric=False,
        ),
        Stage(
            "distill",
            "dglmodels.methods.gdem.distill:distill_graph",
            reads=[param.name for param in PARAMS if param.name.startswith("distill.") and not param.indirect],
            inputs=["spectrum", "init"],
            varies=per_member_names(PARAMS),
            cost=_distill_cost,
            epochs="distill.epochs",
            first_rung=1 / 3,
            uses_metric=False,
        ),
    ],
    PARAMS,
    _defaults,
    _problems,
)
