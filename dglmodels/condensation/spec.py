"""Declaring a method that shrinks a graph."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from dglmodels.analyses.spec import ANALYSIS_PARAMS, analysis_stages
from dglmodels.backbones.cost import Workload, feature_hop_cost, pass_cost, whole_graph_cost
from dglmodels.backbones.registry import BACKBONES
from dglmodels.backbones.section import BackboneSection
from dglmodels.classifier.spec import model_types
from dglmodels.condensation import PROBED_NODES
from dglmodels.condensation.published import published_defaults, published_rows, usual_settings
from dglmodels.spec.config import Config, section
from dglmodels.spec.costs import optimizer_cost, scoring_cost, training_nodes, validation_nodes
from dglmodels.spec.method import Cost, DataInfo, Default, Method, Stage
from dglmodels.spec.params import Param, Range, per_member_names

LARGEST = 10_000
"""A condensed graph's adjacency is dense."""

_PUBLISHED = Path(__file__).with_name("published.csv")

SIZE_PARAMS = [
    Param(
        "distill.nodes",
        int,
        None,
        "Nodes of the small graph. Default: the middle published size, or 60",
        at_least=2,
        at_most=LARGEST,
        search=Range(10, 200, log=True),
    ),
    Param(
        "distill.ratio",
        float,
        None,
        "The same as a share of all nodes",
        above=0,
        at_most=1,
        search=Range(0.002, 0.05, log=True),
        indirect=True,
    ),
]

EVALUATOR = BackboneSection(
    "evaluate", {name: spec for name, spec in BACKBONES.items() if spec.takes_dense_adjacency}, has_head=False
)
EVALUATOR_PARAMS = EVALUATOR.params(**section(usual_settings(_PUBLISHED), "evaluate"), epochs=2000)


def keep_param(name: str) -> Param:
    about = "Which step's graph is kept. `best` chooses among a few on validation nodes"
    return Param(name, str, "best", about, choices=("best", "last"))


def probe_cost(config: Config, info: DataInfo) -> Cost:
    """Of judging one small graph on validation nodes."""
    nodes, width = config["distill.nodes"], 64
    step = Cost(flops=4 * nodes * (nodes + info.features) * width, values=nodes * info.features, calls=60)
    step += optimizer_cost(info.features * width)
    scored = min(validation_nodes(config, info), PROBED_NODES)
    # The first hop is applied to the features once, so only the last one counts.
    validation = pass_cost(Workload(layers=2, hops=1, smooths_outputs=True), width, info.classes, info, scored)
    return step.repeated(200) + validation.repeated(20)


def condensation_defaults(given: Config, info: DataInfo) -> dict[str, Default]:
    """The size, and the evaluator's published training at that size."""
    if "distill.ratio" in given:
        size = Default(round(given["distill.ratio"] * info.nodes), "follows distill.ratio", derived=True)
    else:
        rows = published_rows(_PUBLISHED, info)
        size = Default(max(int(rows[len(rows) // 2]["distill.nodes"]), info.classes), "the usual size")
    published = published_defaults(_PUBLISHED, given.get("distill.nodes", size.value), info)
    return {"distill.nodes": size} | published | EVALUATOR.defaults(given, info)


def with_published(table: Path) -> Callable[[Config, DataInfo], dict[str, Default]]:
    """`condensation_defaults`, and a method's own published settings at that size."""

    def defaults(given: Config, info: DataInfo) -> dict[str, Default]:
        found = condensation_defaults(given, info)
        return found | published_defaults(table, given.get("distill.nodes", found["distill.nodes"].value), info)

    return defaults


def size_problems(config: Config, info: DataInfo) -> Iterator[str]:
    nodes, ratio = config["distill.nodes"], config["distill.ratio"]
    said = f"distill.nodes = {nodes}" if ratio is None else f"distill.ratio = {ratio:g}, {nodes} nodes,"
    if ratio is not None and nodes != round(ratio * info.nodes):
        yield f"distill.nodes = {nodes} contradicts distill.ratio = {ratio:g}; give one of them"
    elif nodes < info.classes:
        yield f"{said} cannot hold one node of each of the {info.classes} classes"
    elif nodes > min(info.nodes, LARGEST):
        yield f"{said} is more than {min(info.nodes, LARGEST):,}, the graph's size or the limit of a dense adjacency"


def condensing_method(
    about: str,
    stages: Sequence[Stage],
    params: Sequence[Param] = (),
    defaults: Callable[[Config, DataInfo], Mapping[str, Default]] = condensation_defaults,
    problems: Callable[[Config, DataInfo], Iterable[str]] = size_problems,
    implied: Callable[[Collection[str]], Mapping[str, Default]] | None = None,
) -> Method:
    """A method whose last stage returns the tensors `adjacency`, `x` and `y`, followed by the shared evaluation."""

    def all_problems(config: Config, info: DataInfo) -> Iterator[str]:
        yield from problems(config, info)
        yield from EVALUATOR.problems(config, info)
        if config["data.direction"] != "undirected":
            yield f"data.direction = {config['data.direction']}: a condensed graph is undirected"

    return Method(
        [*SIZE_PARAMS, *params, *EVALUATOR_PARAMS, *ANALYSIS_PARAMS],
        [*stages, *evaluation_stages(stages[-1].name)],
        help=about,
        defaults=defaults,
        implied=implied,
        problems=all_problems,
        export="dglmodels.condensation.export:graph_file",
        export_types=lambda config: [".npz", ".bin", *model_types(config)],
    )


def evaluation_stages(small_graph: str | None) -> list[Stage]:
    """`small_graph` names the stage that makes it. With None, the evaluator trains on the real graph."""
    evaluate = Stage(
        "evaluate",
        "dglmodels.condensation.evaluate:evaluate",
        reads=["evaluate"],
        inputs=[small_graph] if small_graph else [],
        varies=per_member_names(EVALUATOR_PARAMS),
        cost=_evaluate_cost,
        epochs="evaluate.epochs",
        first_rung=1 / 10 if small_graph else Stage.first_rung,  # a small graph is learnt early
    )
    return [evaluate, *analysis_stages("evaluate", ["evaluate"])]


def _evaluate_cost(config: Config, info: DataInfo) -> Cost:
    workload, width = EVALUATOR.workload(config), config.get("evaluate.width", info.classes)
    first_layer = width * workload.products
    epoch = pass_cost(workload, width, info.classes, info, validation_nodes(config, info))
    epoch += optimizer_cost(info.features * first_layer)
    if nodes := config.get("distill.nodes"):
        epoch += Cost(
            flops=4 * nodes * info.features * first_layer,
            exact_flops=4 * nodes * nodes * first_layer,
            values=(nodes + first_layer) * info.features,
            calls=1.5 * epoch.calls,
        )
    else:
        epoch += pass_cost(workload, width, info.classes, info, training_nodes(config, info)).repeated(3)
    once = feature_hop_cost(workload, width, info) + whole_graph_cost(workload, width, info.classes, info)
    return epoch.repeated(config["evaluate.epochs"]).then(once + scoring_cost(info))
