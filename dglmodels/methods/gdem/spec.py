from __future__ import annotations

from collections.abc import Collection, Iterator
from pathlib import Path

from dglmodels.condensation.published import published_defaults, usual_settings
from dglmodels.condensation.spec import condensation_defaults, condensing_method, keep_param, probe_cost, size_problems
from dglmodels.spec.config import Config
from dglmodels.spec.costs import graph_set_up_cost, mean_degree, optimizer_cost, sparse_cost
from dglmodels.spec.method import Cost, DataInfo, Default, Stage
from dglmodels.spec.params import Param, Range, per_member_names
from dglmodels.spec.usual_params import dropout, epochs, learning_rate, weight_decay

_PUBLISHED = Path(__file__).with_name("published.csv")
_USUAL = usual_settings(_PUBLISHED)


_MOST_EIGENVECTORS = 128
"""From centres, K follows the nodes only so far, since the spectrum's time grows faster than K."""


def _loss_weight(name: str, loss: str, default: float, low: float, high: float) -> Param:
    about, search = f"Weight of the {loss} loss", Range(low, high, log=True)
    return Param(name, float, default, about, at_least=0, search=search, per_member=True)


def _starts_from_centres(config: Config) -> bool:
    return bool(config.get("distill.start", "centres") == "centres")


PARAMS = [
    Param(
        "distill.start",
        str,
        "centres",
        "`perceptron` is the published method, with its settings. A study that names an `init.*` key gets it",
        choices=("centres", "perceptron"),
        is_preset=True,
    ),
    keep_param("distill.keep"),
    Param(
        "distill.eigenvectors",
        int,
        None,
        f"K. Default: the number of nodes, and from centres at most {_MOST_EIGENVECTORS}",
        at_least=1,
        search=Range(4, 120),
        per_member=True,
    ),
    Param(
        "distill.eigenpairs",
        int,
        None,
        "How many are found at each end of the spectrum. Default: the default K, or the nodes if K is larger",
        at_least=1,
        search=Range(4, 120),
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
        1.0,
        "Share of K from the low end of the spectrum",
        at_least=0,
        at_most=1,
        search=Range(0.5, 1),
        per_member=True,
    ),
    Param(
        "spectrum.high_end", bool, None, "Whether the largest eigenpairs are found. Default: if `low_share` is under 1"
    ),
    _loss_weight("distill.alpha", "eigenbasis", 1e-2, 1e-4, 10),
    _loss_weight("distill.beta", "discrimination", 5e-3, 1e-8, 1e-2),
    _loss_weight("distill.gamma", "orthogonality", 0.2, 1e-3, 10),
    epochs("distill.epochs", 600, "Steps in all. With 0, the graph is the start alone, without edges", least=0),
    Param(
        "distill.basis_steps",
        int,
        5,
        "τ1: steps on the basis in each turn",
        at_least=1,
        search=Range(1, 20),
    ),
    Param(
        "distill.feature_steps",
        int,
        5,
        "τ2: steps on the features in each turn",
        at_least=1,
        search=Range(1, 20),
    ),
    learning_rate("distill.basis_lr", 1e-3, "Learning rate of the basis"),
    learning_rate("distill.feature_lr", 3e-3, "Learning rate of the features; from centres, as a share of their size"),
    Param(
        "distill.adjacency",
        str,
        "laplacian",
        "`laplacian` is I - U'ΛU'ᵀ; `filter` is the slides' U'(I - Λ)U'ᵀ",
        choices=("laplacian", "filter"),
    ),
    Param(
        "centres.kind",
        str,
        "auto",
        "Which centres. `auto` chooses on validation nodes",
        choices=("auto", "plain", "direction", "fitted", "predicted"),
    ),
    Param(
        "centres.stretch",
        str,
        "auto",
        "`spread` doubles their distances, and `length` gives them that of real rows. `auto` chooses likewise",
        choices=("auto", "none", "spread", "length"),
    ),
    epochs("init.mlp_epochs", _USUAL["init.mlp_epochs"], "Epochs of the perceptron that shapes the initial features"),
    learning_rate("init.mlp_lr", _USUAL["init.mlp_lr"], "Its learning rate"),
    weight_decay("init.mlp_weight_decay", _USUAL["init.mlp_weight_decay"], "Its weight decay"),
    dropout("init.mlp_dropout", _USUAL["init.mlp_dropout"], "Its dropout rate"),
    Param(
        "init.mlp_keep",
        str,
        "last",
        "Which of its epochs is kept. The authors keep the `best` on validation nodes",
        choices=("best", "last"),
    ),
    epochs("init.epochs", _USUAL["init.epochs"], "Steps on the initial features", least=0),
    learning_rate("init.lr", _USUAL["init.lr"], "Their learning rate"),
    weight_decay("init.weight_decay", _USUAL["init.weight_decay"], "Their weight decay"),
]


def _from_share(share: float, nodes: int) -> int:
    return max(1, round(share * nodes))


def _implied(named: Collection[str]) -> dict[str, Default]:
    if "distill.start" not in named and any(name.startswith("init.") for name in named):
        return {"distill.start": Default("perceptron", "the study names `init.*` keys")}
    return {}


def _defaults(given: Config, info: DataInfo) -> dict[str, Default]:
    found = condensation_defaults(given, info)
    nodes = pairs = count = given.get("distill.nodes", found["distill.nodes"].value)
    if _starts_from_centres(given):
        pairs = min(nodes, _MOST_EIGENVECTORS)
        count = min(given.get("distill.eigenpairs", pairs), nodes, info.largest_component)
    else:
        found |= published_defaults(_PUBLISHED, nodes, info)
        found["distill.keep"] = Default("last", "the published method")
    if "distill.eigenvector_share" in given:
        count = _from_share(given["distill.eigenvector_share"], nodes)
    if given.get("distill.eigenvectors", count) > pairs:
        pairs = nodes
    found["distill.eigenvectors"] = Default(count, "follows distill.nodes", derived=True)
    found["distill.eigenpairs"] = Default(pairs, "follows distill.nodes", derived=True)
    low_share = given.get("distill.low_share", found["distill.low_share"].value if "distill.low_share" in found else 1)
    found["spectrum.high_end"] = Default(low_share < 1, "follows distill.low_share", derived=True)
    return found


def _problems(config: Config, info: DataInfo) -> Iterator[str]:
    yield from size_problems(config, info)
    count, nodes, share = (config[f"distill.{name}"] for name in ("eigenvectors", "nodes", "eigenvector_share"))
    if count > nodes:
        yield f"distill.eigenvectors = {count} is more than distill.nodes = {nodes}; only that many can be orthogonal"
    elif count > config["distill.eigenpairs"]:
        yield f"distill.eigenvectors = {count} is more than distill.eigenpairs = {config['distill.eigenpairs']}"
    elif count > info.largest_component:
        among = " of the training nodes" if config["data.setting"] == "inductive" else ""
        yield (
            f"distill.eigenvectors = {count} is more than the {info.largest_component} nodes of the largest connected "
            f"component{among}. Lower it, or distill.nodes, which it follows by default"
        )
    if config["distill.low_share"] < 1 and not config["spectrum.high_end"]:
        yield f"distill.low_share = {config['distill.low_share']:g} needs spectrum.high_end"
    if config["data.features"] == "given" and not info.filled:
        yield "GDEM matches the features, and with data.features = given they are all zero"
    elif config["data.features"] == "given" and config["data.normalize"] == "standard" and not info.features_vary:
        yield "GDEM matches the features, and data.normalize = standard makes these constant ones all zero"
    if config.get("centres.kind") == "predicted" and config["data.setting"] == "inductive":
        yield "centres.kind = predicted reads all nodes, and inductive training sees only the training nodes"
    if share is not None and count != _from_share(share, nodes):
        yield f"distill.eigenvectors = {count} contradicts distill.eigenvector_share = {share:g}; give one of them"


def _spectrum_cost(config: Config, info: DataInfo) -> Cost:
    nodes = info.largest_component
    if nodes < 3000:
        return Cost(exact_flops=25 * nodes**3, memory=32 * nodes**2)
    block, entries = nodes * (1.25 * config["distill.eigenpairs"] + 16), nodes * mean_degree(info)
    # A larger graph's eigenvalues lie closer together, and take more steps to tell apart.
    values = nodes**0.4 * block * mean_degree(info)
    return Cost(values=values * (3 if config["spectrum.high_end"] else 1), memory=30 * block + 60 * entries)


def _variation_cost(config: Config, info: DataInfo) -> Cost:
    smoothed = min(info.nodes * info.features, info.filled * mean_degree(info))
    return graph_set_up_cost(info) + Cost(values=20 * smoothed, memory=4 * min(smoothed, info.filled))


def _init_cost(config: Config, info: DataInfo) -> Cost:
    step = Cost(flops=1024 * config["distill.nodes"] * info.features, calls=50) + optimizer_cost(256 * info.features)
    return step.repeated(config["init.epochs"] + config["init.mlp_epochs"])


def _centres_cost(config: Config, info: DataInfo) -> Cost:
    nodes, components = config["distill.nodes"], min(info.features, 256)
    smoothed = min(info.nodes * info.features, info.filled * (1 + info.edges / info.nodes))
    cost = Cost(
        exact_flops=200 * info.features * components**2,
        values=components * (info.filled + 5 * info.edges + 40 * info.nodes),
        memory=8 * smoothed + 20 * info.nodes * components,
    )
    cost += graph_set_up_cost(info)
    if config["centres.kind"] in ("auto", "predicted"):
        columns = 16 * components + 20 * info.classes
        cost += sparse_cost(info.nodes * mean_degree(info) * columns, info)
        cost += Cost(memory=40 * info.nodes * info.classes)
    if config["centres.kind"] in ("auto", "fitted"):
        rows = min(info.nodes, 4096)
        step = Cost(exact_flops=6 * rows * nodes * smoothed / info.nodes, values=30 * rows * nodes, calls=400)
        cost += step.repeated(130)
    probes = 7 * (config["centres.kind"] == "auto") + 2 * (config["centres.stretch"] == "auto")
    return cost + probe_cost(config, info).repeated(probes)


def _distill_cost(config: Config, info: DataInfo) -> Cost:
    nodes, pairs, feature_steps = (config[f"distill.{name}"] for name in ("nodes", "eigenpairs", "feature_steps"))
    any_step = Cost(exact_flops=20 * nodes**2 * pairs, calls=70, memory=80 * nodes**2)
    feature_step = Cost(
        exact_flops=4 * nodes * (nodes + pairs) * info.features,
        values=8 * nodes * info.features,
        memory=48 * nodes * info.features,
    )
    share = feature_steps / (feature_steps + config["distill.basis_steps"])
    steps = (any_step + feature_step.repeated(share)).repeated(config["distill.epochs"])
    projection = Cost(exact_flops=2 * info.filled * pairs, memory=12 * info.nodes * (pairs + info.classes))
    steps += projection + graph_set_up_cost(info)
    return steps + probe_cost(config, info).repeated(5) if config["distill.keep"] == "best" else steps


METHOD = condensing_method(
    "Distil a graph to a few nodes by matching its eigenbasis",
    [
        Stage(
            "spectrum",
            "dglmodels.methods.gdem.spectrum:find_spectrum",
            reads=["distill.eigenpairs", "spectrum"],
            data=["edges"],
            seeded=False,
            cost=_spectrum_cost,
        ),
        Stage(
            "variation",
            "dglmodels.methods.gdem.variation:measure_real_variation",
            data=["edges", "features"],
            seeded=False,
            analysis=True,
            cost=_variation_cost,
        ),
        Stage(
            "centres",
            "dglmodels.methods.gdem.centres.stages:choose_centres",
            reads=["distill.nodes", "centres"],
            when=_starts_from_centres,
            cost=_centres_cost,
        ),
        Stage(
            "init",
            "dglmodels.methods.gdem.perceptron:initialize",
            reads=["distill.nodes", "init"],
            varies=per_member_names(PARAMS),
            when=lambda config: not _starts_from_centres(config),
            cost=_init_cost,
        ),
        Stage(
            "distill",
            "dglmodels.methods.gdem.distill:distill_graph",
            reads=[param.name for param in PARAMS if param.name.startswith("distill.") and not param.indirect],
            inputs=["spectrum", "centres", "init"],
            varies=per_member_names(PARAMS),
            cost=_distill_cost,
            epochs="distill.epochs",
            first_rung=1 / 3,
        ),
    ],
    PARAMS,
    _defaults,
    _problems,
    _implied,
)
