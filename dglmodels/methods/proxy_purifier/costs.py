"""Rough costs of Proxy-Purifier's stages."""

from __future__ import annotations

from math import ceil

from dglmodels.methods.proxy_purifier import is_narrow
from dglmodels.methods.supervised.spec import backbone_cost, embedding_cost
from dglmodels.spec.config import Config
from dglmodels.spec.costs import optimizer_cost, scoring_cost, text_width, training_nodes, validation_nodes
from dglmodels.spec.method import Cost, DataInfo


def _module_weights(config: Config, info: DataInfo) -> float:
    z, text, depth = config["backbone.width"], text_width(info), config["purifier.depth"]
    hidden, stem = config.get("purifier.width", 0), config.get("proxy.width", 0)
    weights = z * stem + stem * stem * (config["proxy.depth"] - 2) + (z + stem) * (text + hidden)
    return float(weights + hidden * (hidden * (depth - 2) + text))


def _module_step(config: Config, info: DataInfo, rows: float) -> Cost:
    z, text, depth = config["backbone.width"], text_width(info), config["purifier.depth"]
    hidden, stem = config.get("purifier.width", 0), config.get("proxy.width", 0)
    weights = _module_weights(config, info)
    mmd_rows = min(rows, 1024) if config.get("align.regularizer") == "mmd" else 0
    folded_away = (z + text) * text if depth == 1 else text * hidden
    return optimizer_cost(weights + folded_away) + Cost(
        flops=5.5 * rows * weights + 6 * z * text * hidden,
        exact_flops=12 * mmd_rows**2 * text,
        values=rows * (8 * text + 5 * hidden * (depth - 1) + 3 * stem * (config["proxy.depth"] - 1)),
        calls=110,
        memory=rows * (16 * text + 5 * hidden * depth + 6 * stem * config["proxy.depth"]) + 8 * info.nodes * z,
    )


def _aligned_rows(config: Config, info: DataInfo) -> tuple[float, float]:
    nodes = info.nodes if config["align.nodes"] == "all" else training_nodes(config, info)
    return nodes, min(config["align.batch_size"] or nodes, nodes)


def align_cost(config: Config, info: DataInfo) -> Cost:
    nodes, rows = _aligned_rows(config, info)
    z, depth, hidden = config["backbone.width"], config["purifier.depth"], config.get("purifier.width", 0)
    needs_rows = config.get("align.regularizer") == "mmd" or config["align.loss"] == "cosine"
    from_covariances = config["proxy.depth"] == 1 and rows == nodes and not needs_rows
    set_up = embedding_cost(config, info)
    if from_covariances and (depth <= 1 or is_narrow(hidden, z)):
        step = _module_step(config, info, 2 * z)
        set_up += _covariances(rows, z, z + text_width(info))
        if depth > 1:
            layers = Cost(flops=4 * rows * hidden * (z + 1.5 * hidden * (depth - 2)), memory=16 * rows * hidden * depth)
            step += layers + _covariances(rows, hidden, hidden + z + text_width(info)).repeated(2)
    else:
        step = _module_step(config, info, rows)
    return set_up.then(step.repeated(config["align.epochs"] * ceil(nodes / rows)))


def _covariances(rows: float, width: int, all_columns: int) -> Cost:
    return Cost(exact_flops=2 * rows * width * all_columns, values=2 * rows * all_columns)


def joint_cost(config: Config, info: DataInfo) -> Cost:
    step = _module_step(config, info, _aligned_rows(config, info)[1])
    return backbone_cost(config, info, whole_graph=True) + step.repeated(config["backbone.epochs"])


def head_cost(config: Config, info: DataInfo) -> Cost:
    values = (training_nodes(config, info) + validation_nodes(config, info)) * text_width(info)
    memory = 4 * values + 8 * info.nodes * config["backbone.width"]
    if config["proxy.depth"]:  # the frozen module runs in float32, on up to 8,192 nodes at once
        widest = config.get("purifier.width", 0) + config.get("proxy.width", 0)
        memory += 12 * _module_weights(config, info) + 8 * min(info.nodes, 8192) * widest
    epoch = Cost(flops=3 * values * info.classes, values=values / 2, calls=45, memory=memory)
    encoding = Cost(exact_flops=2 * info.nodes * _module_weights(config, info) if config["proxy.depth"] else 0)
    return (embedding_cost(config, info) + encoding + scoring_cost(info)).then(epoch.repeated(config["head.epochs"]))
