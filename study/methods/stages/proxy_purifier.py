"""Proxy-Purifier's stages after the backbone."""

from __future__ import annotations

from dataclasses import fields, replace

import torch
from torch import Tensor

from dglmodels.core.members import Members
from dglmodels.core.members import pack as join
from dglmodels.predictor import Predictor
from dglmodels.proxy_purifier.alignment import AlignConfig, HeadConfig, align, train_head
from dglmodels.proxy_purifier.joint import JointConfig, train_jointly
from dglmodels.proxy_purifier.model import ModuleConfig, ProxyPurifier
from dglmodels.proxy_purifier.targets import TargetConfig, TextTargets
from dglmodels.readout import Readout
from study.interface.output import Output
from study.methods.stages.common import backbone_config, scored, trained
from study.worker.task import Pack, Task


def align_module(pack: Pack) -> list[Output]:
    z, targets = _embeddings(pack), _targets(pack)
    module = ProxyPurifier(pack.members, [_module_config(task) for task in pack.tasks], z.shape[2], targets.width)
    histories = align(module, [_align_config(task) for task in pack.tasks], z, targets)
    with pack.members.exact():
        folded = module.folded()
    losses = [history.curves["loss"][1] for history in histories]
    return [
        trained(history, folded.weights(member), {"align_loss": losses[member][-1]} if losses[member] else {})
        for member, history in enumerate(histories)
    ]


def head(pack: Pack) -> list[Output]:
    z, aligned = _embeddings(pack), [task.inputs["align"] for task in pack.tasks if "align" in task.inputs]
    module = Readout.from_weights(join(aligned)) if aligned else None
    configs = [HeadConfig(**task.section("head")) for task in pack.tasks]
    readout, histories = train_head(pack.members, configs, z, module, pack.labels)
    with pack.members.exact():
        scores = pack.labels.score(readout.in_pieces(z))
    return [
        trained(history, {f"readout.{name}": value for name, value in readout.weights(member).items()}, scores[member])
        for member, history in enumerate(histories)
    ]


def joint(pack: Pack) -> list[Output]:
    configs = [
        JointConfig(
            backbone=backbone_config(task),
            module=_module_config(task),
            align=_align_config(task),
            weight=task.params["align.weight"],
            classifier_input=task.params["align.classifier_input"],
        )
        for task in pack.tasks
    ]
    return scored(pack, *train_jointly(pack.members, configs, pack.problem, _targets(pack)))


def _embeddings(pack: Pack) -> Tensor:
    """z [M, N, F] of the frozen backbones. Each distinct one runs once."""
    found: dict[int, Tensor] = {}
    for task in pack.tasks:
        weights = task.inputs["backbone"]
        if id(weights) not in found:
            alone, config = Members([task.seed], device=pack.device), backbone_config(task)
            model = Predictor.from_weights(alone, [config], pack.x.shape[2], pack.labels.classes, [weights])
            found[id(weights)] = model.embed(pack.graph, pack.x)
    each = [found[id(task.inputs["backbone"])] for task in pack.tasks]
    return torch.cat(each) if len(each) > 1 else each[0]


def _module_config(task: Task) -> ModuleConfig:
    return ModuleConfig(**{f"{part}_{k}": v for part in ("proxy", "purifier") for k, v in task.section(part).items()})


def _align_config(task: Task) -> AlignConfig:
    settings = task.section("align")
    return AlignConfig(**{field.name: settings[field.name] for field in fields(AlignConfig) if field.name in settings})


def _targets(pack: Pack) -> TextTargets:
    settings = pack.tasks[0].section("align")
    config = TargetConfig(
        nodes=settings["nodes"], standardized=settings["targets"] == "standardized", smoothing=settings["smoothing"]
    )
    if settings["targets"] == "shuffled":
        config = replace(config, shuffled=True, standardized=settings["mode"] == "joint")
    return TextTargets(pack.members, config, pack.problem, pack.text)
