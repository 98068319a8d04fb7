"""Joint training, an extension of the paper: the backbone learns from labels and text at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor, nn

from dglmodels.backbones.base import BackboneConfig
from dglmodels.backbones.registry import build_backbone
from dglmodels.core.adam import Adam
from dglmodels.core.layers import Linear
from dglmodels.core.members import Members, take_rows
from dglmodels.core.problem import Problem
from dglmodels.core.training import History, Phase, train
from dglmodels.predictor import Predictor
from dglmodels.proxy_purifier.alignment import AlignConfig, AlignmentLoss, optimizer_group
from dglmodels.proxy_purifier.model import ModuleConfig, ProxyPurifier
from dglmodels.proxy_purifier.targets import TextTargets
from dglmodels.readout import Affine, Readout


@dataclass(frozen=True, kw_only=True)
class JointConfig:
    backbone: BackboneConfig
    module: ModuleConfig
    align: AlignConfig
    weight: float
    classifier_input: str
    """`z`, `p`, or `both`."""


def train_jointly(
    members: Members, configs: Sequence[JointConfig], problem: Problem, targets: TextTargets
) -> tuple[Predictor, list[History]]:
    """Minimise cross-entropy + weight * L_align / D. With a batch size, each epoch aligns a fresh sample of nodes."""
    config, labels = configs[0], problem.labels
    width, source = config.backbone.width, config.classifier_input
    backbone = build_backbone(members, [c.backbone for c in configs], problem.x.shape[2], width)
    head = Linear(members, width * (source != "p") + targets.width * (source != "z"), labels.classes)
    module = ProxyPurifier(members, [c.module for c in configs], width, targets.width)
    alignment = AlignmentLoss(members, [c.align for c in configs], targets)
    weights = members.values([c.weight / targets.width for c in configs])
    size = min(config.align.batch_size or targets.count, targets.count)
    sample = members.permutations(targets.count, "batches")[:, :size].clone() if size < targets.count else None
    whole = targets.rows() if sample is None else None
    validation = backbone.precomputed(problem.validation(backbone.hops))

    def readout() -> Readout:
        if source == "z":
            return Readout(Affine.of(head))
        on_p = Affine(head.weight[:, -targets.width :], Affine.of(head).bias)
        folded = module.folded().then(on_p)
        return folded.plus(head.weight[:, :width]) if source == "both" else folded

    def classify(outputs: Tensor) -> Tensor:
        return readout()(backbone.drop(outputs.relu()), members.dtype, module.drop)

    def resample(epoch: int) -> None:
        if sample is not None:
            sample.copy_(members.permutations(targets.count, "batches", epoch)[:, :size])

    def losses() -> list[Tensor]:
        supervised, outputs = backbone.supervise(problem.graph, problem.x, labels.train, classify)
        z = targets.inputs(outputs.relu())
        p = module(z if sample is None else take_rows(z, sample))
        return [supervised + weights * alignment(p, targets.rows(sample) if whole is None else whole)]

    optimizer = Adam(
        *backbone.groups(),
        backbone.group(list(head.parameters())),
        optimizer_group(module, [c.align for c in configs]),
    )
    histories = train(
        members,
        nn.ModuleList([backbone, head, module]),
        [Phase(optimizer, losses, prepare=resample, replayable=isinstance(config.backbone.model, str))],
        config.backbone.epochs,
        validate=lambda: validation.targets.accuracy(classify(backbone(validation.graph, validation.x))),
    )
    with members.exact():
        return Predictor(backbone, readout()), histories
