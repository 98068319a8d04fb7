"""Rough costs of Proxy-Purifier's stages."""

from __future__ import annotations

from study.interface.method import Cost, DataInfo
from study.interface.params import Config
from study.methods.costs import backbone_cost, optimizer_cost, training_nodes


def _module_weights(config: Config, info: DataInfo) -> float:
    z, text, depth = config["backbone.width"], info.text_width or 384, config["purifier.depth"]
    hidden, stem = config.get("purifier.width", 0), config.get("proxy.width", 0)
    weights = z * stem + stem * stem * (config["proxy.depth"] - 2) + (z + stem) * (text + hidden)
    return float(weights + hidden * (hidden * (depth - 2) + text))


def _module_step(config: Config, info: DataInfo, rows: float) -> Cost:
    z, text, depth = config["backbone.width"], info.text_width or 384, config["purifier.depth"]
    hidden, stem = config.get("purifier.width", 0), config.get("proxy.width", 0)
    weights = _module_weights(config, info)
    folded_away = (z + text) * text if depth == 1 else text * hidden
    return optimizer_cost(weights + folded_away) + Cost(
        flops=5.5 * rows * weights + 6 * z * text * hidden,
        exact_flops=(config.get("align.regularizer") == "mmd") * 12 * min(rows, 1024) ** 2 * text,
        values=rows * (8 * text + 5 * hidden * (depth - 1) + 3 * stem * (config["proxy.depth"] - 1)),
        calls=110,
        memory=rows * (16 * text + 5 * hidden * depth + 6 * stem * config["proxy.depth"]) + 8 * info.nodes * z,
    )


def _aligned_rows(config: Config, info: DataInfo) -> tuple[float, float]:
    nodes = info.nodes if config["align.nodes"] == "all" else training_nodes(config, info)[0]
    return nodes, min(config["align.batch_size"] or nodes, nodes)


def align_cost(config: Config, info: DataInfo) -> Cost:
    nodes, rows = _aligned_rows(config, info)
    closed_form = config["proxy.depth"] == 1 and config["purifier.depth"] <= 1 and rows == nodes
    step = _module_step(config, info, 2 * config["backbone.width"] if closed_form else rows)
    return step.repeated(config["align.epochs"] * -(-nodes // rows))


def joint_cost(config: Config, info: DataInfo) -> Cost:
    step = _module_step(config, info, _aligned_rows(config, info)[1])
    return backbone_cost(config, info, whole_graph=True) + step.repeated(config["backbone.epochs"])


def head_cost(config: Config, info: DataInfo) -> Cost:
    values = sum(training_nodes(config, info)) * (info.text_width or 384)
    memory = 4 * values + 8 * info.nodes * config["backbone.width"]
    if config["proxy.depth"]:  # the frozen module runs in float32, on up to 8,192 nodes at once
        widest = config.get("purifier.width", 0) + config.get("proxy.width", 0)
        memory += 12 * _module_weights(config, info) + 8 * min(info.nodes, 8192) * widest
    return Cost(values=values, calls=45, memory=memory).repeated(config["head.epochs"])
