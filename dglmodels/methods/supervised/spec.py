from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import ceil

from dglmodels.analyses.spec import ANALYSIS_PARAMS, analysis_stages
from dglmodels.backbones.cost import feature_hop_cost, pass_cost, whole_graph_cost
from dglmodels.backbones.registry import BACKBONES
from dglmodels.backbones.section import BackboneSection
from dglmodels.classifier.params import TRAINING_PARAMS, training_problems
from dglmodels.classifier.spec import EXPORT_MODEL, model_types
from dglmodels.metrics import LEARNING_TASKS, REGRESSION
from dglmodels.spec.config import Config
from dglmodels.spec.costs import optimizer_cost, scoring_cost, training_nodes, validation_nodes
from dglmodels.spec.method import Cost, DataInfo, Default, Method, Stage
from dglmodels.spec.params import Param, Range, per_member_names

BACKBONE = BackboneSection("backbone", BACKBONES, has_head=True)

# Tuned on validation nodes by search_spaces/proxy_purifier/joint-search.yaml: of its winners, the one that is best
# over both of its graphs and both of its splits.
BACKBONE_PARAMS = [*BACKBONE.params(dropout=0.311, lr=5.205e-3, weight_decay=1.436e-3, epochs=200), *TRAINING_PARAMS]

_FEW_COLUMNS = 32


def backbone_defaults(given: Config, info: DataInfo) -> dict[str, Default]:
    """Words are redundant, so a model can spare some. A few measured columns are not, and dropout only blurs them."""
    reads_quantities = info.features_have_units and given.get("data.features") != "text"
    defaults = BACKBONE.defaults(given, info)
    if (reads_quantities and info.features <= _FEW_COLUMNS) or info.learning_task == REGRESSION:
        defaults["backbone.input_dropout"] = Default(0.0, "the data set")
    return defaults


def backbone_problems(config: Config, info: DataInfo) -> Iterator[str]:
    yield from BACKBONE.problems(config, info)
    yield from training_problems(config, info)


def sampling_params(is_possible: Callable[[Config], bool] = lambda config: True) -> list[Param]:
    def can_sample(config: Config) -> bool:
        return BACKBONE.spec(config).can_sample and is_possible(config)

    return [
        Param(
            "backbone.batch_size",
            int,
            None,
            "Training nodes a step, with sampled neighbours; null is the whole graph",
            at_least=1,
            search=[256, 1024, 4096],
            when=can_sample,
        ),
        Param(
            "backbone.fanout",
            int,
            10,
            "Neighbours sampled for each node",
            at_least=1,
            search=Range(3, 25),
            when=lambda config: can_sample(config) and bool(config["backbone.batch_size"]),
        ),
    ]


def backbone_cost(config: Config, info: DataInfo, whole_graph: bool = False) -> Cost:
    workload, width = BACKBONE.workload(config), config["backbone.width"]
    trained = training_nodes(config, info) if config["data.split"] == "given" and not whole_graph else None
    steps, step_info = 1, info
    if batch_size := config.get("backbone.batch_size"):
        sampled_edges = min(info.edges, config["backbone.fanout"] * info.nodes // 2)
        steps, trained = ceil(training_nodes(config, info) / batch_size), batch_size
        step_info = replace(info, edges=sampled_edges)
    forward = pass_cost(workload, width, width, step_info, trained)
    backward = forward + forward
    step = forward + backward + optimizer_cost(width * (info.features + width * workload.layers))
    validation = pass_cost(workload, width, width, info, validation_nodes(config, info))
    epoch = step.repeated(steps) + feature_hop_cost(workload, width, info) + validation
    return epoch.repeated(config["backbone.epochs"]).then(embedding_cost(config, info) + scoring_cost(info))


def embedding_cost(config: Config, info: DataInfo) -> Cost:
    """Of running the backbone once on the whole graph."""
    width = config["backbone.width"]
    return whole_graph_cost(BACKBONE.workload(config), width, width, info)


BACKBONE_STAGE = Stage(
    "backbone",
    "dglmodels.methods.supervised.stages:train_backbone",
    reads=["backbone"],
    varies=per_member_names(BACKBONE_PARAMS),
    alone=lambda config: bool(config.get("backbone.batch_size")),
    cost=backbone_cost,
    epochs="backbone.epochs",
)

METHOD = Method(
    [*BACKBONE_PARAMS, *sampling_params(), *ANALYSIS_PARAMS],
    [BACKBONE_STAGE, *analysis_stages("backbone", ["backbone"])],
    help="A backbone with a linear classifier, trained on labels alone",
    defaults=backbone_defaults,
    problems=backbone_problems,
    export=EXPORT_MODEL,
    export_types=model_types,
    learning_tasks=LEARNING_TASKS,
)
