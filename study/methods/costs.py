"""Rough costs of training a backbone."""

from __future__ import annotations

from study.interface.method import Cost, DataInfo
from study.interface.params import Config, is_code
from study.methods.backbone_params import GLOBAL_MODELS


def training_nodes(config: Config, info: DataInfo) -> tuple[float, float]:
    """Roughly how many nodes train, and how many validate."""
    if config["data.split"] == "given" and info.split_sizes:
        return info.split_sizes[0], info.split_sizes[1]
    if config["data.split"] == "per_class":
        return 20 * len(info.class_sizes), 500
    labelled = sum(info.class_sizes.values())
    return 0.6 * labelled, 0.2 * labelled


def pass_cost(section: str, config: Config, info: DataInfo, outputs: int, targets: float | None) -> Cost:
    """One forward pass on the receptive field of `targets` nodes, or on the whole graph."""
    model, width, layers = (
        config[f"{section}.model"],
        config.get(f"{section}.width", 256),
        config.get(f"{section}.layers", 2),
    )
    hops = config.get(f"{section}.order", layers * (model != "mlp"))
    degree = 1 + 2 * info.edges / info.nodes
    is_global = is_code(model) or model in GLOBAL_MODELS
    nodes = info.nodes if is_global or targets is None else min(info.nodes, targets * degree**hops)
    first = outputs if model == "sgc" or layers == 1 else width
    copies = {"sage": 2, "gin": 2, "gat": 2, "chebnet": hops, "difformer": 4, "cobformer": 8}.get(model, 1)
    inputs = nodes * info.filled / info.nodes * first
    is_sparse = info.filled < info.nodes * info.features and not is_code(model)
    inner = 0 if model == "sgc" else nodes * width * ((layers - 2) * width + outputs) * (layers > 1)
    spread = (
        nodes * degree * hops * (outputs if model in ("sgc", "appnp", "bernnet", "gprgnn") else (width + outputs) / 2)
    )
    kept = max(layers, hops / 2)  # a learnt filter keeps every hop for its gradient
    per_edge = 4 + 2 * config[f"{section}.heads"] if model == "gat" else 4
    return Cost(
        flops=2 * copies * (inner + (0 if is_sparse else nodes * info.features * first)),
        values=copies * (inputs * is_sparse / 14 + spread / 14 + 2 * nodes * first * layers),
        calls=copies * 6 * max(layers, hops) + 10,
        memory=4 * nodes * (first * kept * copies + per_edge * degree) + 16 * info.filled * is_sparse,
    )


def optimizer_cost(weights: float) -> Cost:
    # A weight has its gradient, two moments and its best value, and a GPU's first pack keeps a copy of each.
    return Cost(values=2.5 * weights, calls=20, memory=48 * weights)


def backbone_cost(config: Config, info: DataInfo, whole_graph: bool = False) -> Cost:
    width, (train, val) = config["backbone.width"], training_nodes(config, info)
    field = train if config["data.split"] == "given" and not whole_graph else None
    forward = pass_cost("backbone", config, info, width, field)
    epoch = forward + forward + forward + pass_cost("backbone", config, info, width, val)
    epoch += optimizer_cost(width * (info.features + width * config.get("backbone.layers", 1)))
    return epoch.repeated(config["backbone.epochs"])
