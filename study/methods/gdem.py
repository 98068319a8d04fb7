"""GDEM: spectrum, initial features, distill, evaluate."""

from __future__ import annotations

from collections.abc import Iterator

from study.interface.method import Cost, DataInfo, Default, Stage
from study.interface.params import Config, Param, Range
from study.methods.condensation import condensing_method, published_defaults, size_problems
from study.methods.costs import optimizer_cost
from study.methods.knobs import decay, dropout, epochs, rate

_STAGES = "study.methods.stages.gdem"


def _weight(name: str, default: float, loss: str, low: float, high: float) -> Param:
    return Param(
        f"distill.{name}", float, default, f"Weight of the {loss} loss", at_least=0, search=Range(low, high, log=True)
    )


PARAMS = [
    Param("distill.eigenvectors", int, None, "K. Default: the number of nodes", at_least=1, search=Range(4, 120)),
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
        0.8,
        "Share of K from the low end of the spectrum",
        at_least=0,
        at_most=1,
        search=Range(0.5, 1),
    ),
    _weight("alpha", 0.05, "eigenbasis", 1e-4, 10),
    _weight("beta", 1e-5, "discrimination", 1e-8, 1e-2),
    _weight("gamma", 0.5, "orthogonality", 1e-3, 10),
    epochs("distill.epochs", 1500, "Steps in all"),
    Param("distill.basis_steps", int, 10, "τ1: steps on the basis in each turn", at_least=1, search=Range(1, 20)),
    Param("distill.feature_steps", int, 15, "τ2: steps on the features in each turn", at_least=1, search=Range(1, 20)),
    rate("distill.basis_lr", 5e-4, "Learning rate of the basis"),
    rate("distill.feature_lr", 5e-4, "Learning rate of the features"),
    Param(
        "distill.adjacency",
        str,
        "laplacian",
        "`laplacian` is I - U'ΛU'ᵀ; `filter` is the slides' U'(I - Λ)U'ᵀ",
        choices=("laplacian", "filter"),
    ),
    epochs("init.mlp_epochs", 100, "Epochs of the perceptron that shapes the initial features"),
    rate("init.mlp_lr", 0.05, "Its learning rate"),
    decay("init.mlp_weight_decay", 5e-4, "Its weight decay"),
    dropout("init.mlp_dropout", 0.0, "Its dropout rate"),
    epochs("init.epochs", 200, "Steps on the initial features", least=0),
    rate("init.lr", 5e-3, "Their learning rate"),
    decay("init.weight_decay", 0.05, "Their weight decay"),
]


def _from_share(share: float, nodes: int) -> int:
    return max(1, round(share * nodes))


def _defaults(given: Config, info: DataInfo) -> dict[str, Default]:
    found = published_defaults(given, info)
    nodes = given.get("distill.nodes", found["distill.nodes"].value)
    count = _from_share(given.get("distill.eigenvector_share", 1), nodes)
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
    nodes, steps = config["distill.nodes"], config["distill.feature_steps"]
    share = steps / (steps + config["distill.basis_steps"])
    wide = Cost(
        exact_flops=8 * nodes**2 * info.features, values=8 * nodes * info.features, memory=48 * nodes * info.features
    )
    return (Cost(exact_flops=20 * nodes**3, calls=70, memory=80 * nodes**2) + wide.repeated(share)).repeated(
        config["distill.epochs"]
    )


METHOD = condensing_method(
    "Distil a graph to a few nodes by matching its eigenbasis",
    [
        Stage(
            "spectrum",
            f"{_STAGES}:spectrum",
            reads=["distill.nodes"],
            data=["edges"],
            seeded=False,
            cost=_spectrum_cost,
        ),
        Stage(
            "init",
            f"{_STAGES}:initialize",
            reads=["distill.nodes", "init"],
            varies=[f"init.{name}" for name in ("mlp_lr", "mlp_weight_decay", "mlp_dropout", "lr", "weight_decay")],
            cost=_init_cost,
        ),
        Stage(
            "distill",
            f"{_STAGES}:distill_graph",
            reads=[param.name for param in PARAMS if param.name.startswith("distill.") and not param.indirect],
            inputs=["spectrum", "init"],
            varies=[
                f"distill.{n}"
                for n in ("eigenvectors", "low_share", "alpha", "beta", "gamma", "basis_lr", "feature_lr")
            ],
            cost=_distill_cost,
        ),
    ],
    PARAMS,
    _defaults,
    _problems,
)
