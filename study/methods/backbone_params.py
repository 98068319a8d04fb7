"""The parameters of a backbone, under any section's name."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from study.interface.method import DataInfo, Default
from study.interface.params import Config, Param, Range, is_code
from study.methods.knobs import decay, dropout, epochs, rate

EVALUATORS = ("gcn", "sgc", "appnp", "chebnet", "bernnet", "gprgnn", "mlp")
"""Those that take a dense, signed adjacency."""
MODELS = ("gcn", "sage", "gat", "gin", *EVALUATORS[1:], "difformer", "cobformer")
GLOBAL_MODELS = ("difformer", "cobformer")
"""Those that attend over all nodes."""
PACKED = ("dropout", "lr", "weight_decay", "filter_lr", "filter_weight_decay")

_SAMPLED = ("gcn", "sage", "gat", "gin")
_ORDERS = {"sgc": 2, "appnp": 2, "chebnet": 2, "bernnet": 10, "gprgnn": 10}
_OWN_SETTINGS: dict[str, dict[str, float]] = {
    "difformer": {"width": 64, "lr": 1e-3, "dropout": 0.2, "epochs": 500, "layers": 8, "weight_decay": 0.01},
    "cobformer": {"width": 64, "lr": 1e-2, "epochs": 500},
}


def backbone_params(section: str, models: Sequence[str], defaults: Mapping[str, Any]) -> list[Param]:
    def among(*names: str) -> Callable[[Config], bool]:
        return lambda config: config[f"{section}.model"] in names

    def own(config: Config) -> bool:
        return is_code(config[f"{section}.model"])

    def layered(config: Config) -> bool:
        return not own(config) and config[f"{section}.model"] != "sgc"

    def has_hidden_layer(config: Config) -> bool:
        return layered(config) and config[f"{section}.layers"] > 1

    # An evaluator has no classifier after it, so only its own layers use the width and dropout.
    is_evaluator = models == EVALUATORS
    learns_filter = among("bernnet", "gprgnn")
    s = section
    params = [
        Param(f"{s}.model", str, "gcn", "The architecture", choices=models, code=True),
        Param(
            f"{s}.width",
            int,
            256,
            "Hidden width",
            at_least=1,
            search=[64, 128, 256, 512],
            when=has_hidden_layer if is_evaluator else None,
        ),
        Param(f"{s}.layers", int, 2, "Layers", at_least=1, search=Range(1, 4), when=layered),
        Param(
            f"{s}.order",
            int,
            2,
            "Hops of the filter, or ChebNet's terms (BernNet and GPR-GNN: 10)",
            at_least=1,
            at_most=20,
            search=Range(2, 10),
            when=among(*_ORDERS),
        ),
        dropout(f"{s}.dropout", defaults["dropout"], when=layered if is_evaluator else None),
        rate(f"{s}.lr", defaults["lr"]),
        decay(f"{s}.weight_decay", defaults["weight_decay"]),
        rate(f"{s}.filter_lr", 1e-2, "Learning rate of the filter's coefficients", when=learns_filter),
        decay(f"{s}.filter_weight_decay", 0.0, "Their weight decay", when=learns_filter),
        epochs(f"{s}.epochs", defaults["epochs"]),
        Param(f"{s}.args.*", object, None, "Keyword arguments of your own module", when=own),
    ]
    if is_evaluator:
        return params
    cobformer, sampled = among("cobformer"), among(*_SAMPLED)
    return [
        *params,
        Param(f"{s}.heads", int, 4, "Attention heads", at_least=1, search=[1, 2, 4, 8], when=among("gat", "cobformer")),
        Param(
            f"{s}.parts",
            int,
            112,
            "CoBFormer's METIS parts",
            at_least=1,
            search=Range(16, 256, log=True),
            when=cobformer,
        ),
        Param(
            f"{s}.label_share", float, 0.7, "CoBFormer's λ", above=0, at_most=1, search=Range(0.5, 1), when=cobformer
        ),
        Param(f"{s}.sharpness", float, 0.3, "CoBFormer's τ", above=0, search=Range(0.1, 1), when=cobformer),
        Param(
            f"{s}.batch_size",
            int,
            None,
            "Training nodes a step, with sampled neighbours; null is the whole graph",
            at_least=1,
            search=[256, 1024, 4096],
            when=lambda c: sampled(c) and c.get("align.mode") != "joint",
        ),
        Param(
            f"{s}.fanout",
            int,
            10,
            "Neighbours sampled for each node",
            at_least=1,
            search=Range(3, 25),
            when=lambda c: sampled(c) and c.get("align.mode") != "joint" and bool(c[f"{s}.batch_size"]),
        ),
    ]


def model_defaults(section: str, given: Config) -> dict[str, Default]:
    model = given.get(f"{section}.model", "gcn")
    found = {f"{section}.{name}": Default(v, f"the {model} paper") for name, v in _OWN_SETTINGS.get(model, {}).items()}
    if model in _ORDERS:
        found[f"{section}.order"] = Default(_ORDERS[model], "follows the model", derived=True)
    return found


def backbone_problems(config: Config, info: DataInfo) -> Iterator[str]:
    if config["backbone.width"] % config.get("backbone.heads", 1):
        width, heads = config["backbone.width"], config["backbone.heads"]
        yield f"backbone.width = {width} must be a multiple of backbone.heads = {heads}"
    if config["data.setting"] == "inductive" and config["backbone.model"] in GLOBAL_MODELS:
        yield f"{config['backbone.model']} attends over all nodes, so it cannot be trained inductively"
    if config.get("backbone.parts", 1) > info.nodes:
        yield f"backbone.parts = {config['backbone.parts']} is more than the graph's {info.nodes} nodes"
