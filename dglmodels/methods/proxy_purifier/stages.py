"""The stages after the backbone, which is `supervised`'s."""

from __future__ import annotations

import torch
from torch import Tensor

from dglmodels.backbones.build import build_backbone
from dglmodels.classifier.config import FitConfig
from dglmodels.classifier.predictor import Predictor
from dglmodels.classifier.readout import Readout
from dglmodels.classifier.stored import calibrated_outputs, input_backbone, scored_outputs
from dglmodels.methods.proxy_purifier.alignment import AlignConfig, align
from dglmodels.methods.proxy_purifier.folding import fold
from dglmodels.methods.proxy_purifier.head import HeadConfig, fit_head
from dglmodels.methods.proxy_purifier.joint import JointModel, fit_jointly, head_inputs
from dglmodels.methods.proxy_purifier.model import ProxyPurifier
from dglmodels.methods.proxy_purifier.targets import TargetConfig, TextTargets
from dglmodels.nn.layers import Dropout, Linear
from dglmodels.nn.weights import join_weights, with_prefix
from dglmodels.spec.config import construct
from dglmodels.spec.output import Output
from dglmodels.task import Pack


def align_module(pack: Pack) -> list[Output]:
    z, targets = _frozen_embeddings(pack), _text_targets(pack)
    module = _new_module(pack, z.shape[2], targets.width)
    histories = align(pack.trainer, module, construct(AlignConfig, pack.section("align")), z, targets)
    with pack.runtime.precision.exact():
        folded = fold(module)
    outputs = []
    for member, history in enumerate(histories):
        losses = history.curves["loss"].y
        outputs.append(history.as_output(folded.weights(member), {"align_loss": losses[-1]} if losses else {}))
    return outputs


def train_head(pack: Pack) -> list[Output]:
    z, aligned = _frozen_embeddings(pack), [inputs["align"] for inputs in pack.inputs if "align" in inputs]
    module = Readout.from_weights(join_weights(aligned)) if aligned else None
    readout, histories = fit_head(pack.trainer, construct(HeadConfig, pack.section("head")), z, module, pack.labels)
    with torch.no_grad():
        outputs = readout.in_pieces(z)
    weights = [with_prefix("readout", readout.weights(member)) for member in range(len(histories))]
    return calibrated_outputs(outputs, pack.labels, weights, histories)


def train_jointly(pack: Pack) -> list[Output]:
    runtime, problem, targets = pack.runtime, pack.problem, _text_targets(pack)
    params, align_params = pack.section("backbone"), pack.section("align")
    width, classifier_input = params["width"], align_params["classifier_input"]
    model = JointModel(
        build_backbone(runtime, problem.inputs, width, params, problem.graph.is_two_way),
        Linear(runtime, head_inputs(classifier_input, width, targets.width), problem.outputs),
        _new_module(pack, width, targets.width),
        Dropout(runtime, params["dropout"]),
        classifier_input,
    )
    training, alignment = FitConfig.of(params), construct(AlignConfig, align_params)
    histories = fit_jointly(pack.trainer, model, problem, targets, training, alignment, align_params["weight"])
    with runtime.precision.exact():
        predictor = Predictor(model.backbone, model.readout())
    return scored_outputs(predictor, problem, histories)


def _frozen_embeddings(pack: Pack) -> Tensor:
    """z [M, N, F]. Members that share a backbone run it once."""
    problem = pack.problem
    by_backbone: dict[int, Tensor] = {}
    for task in pack.tasks:
        weights = task.inputs["backbone"]
        if id(weights) not in by_backbone:
            by_backbone[id(weights)] = input_backbone(task).embed(problem.graph, problem.x)
    each = [by_backbone[id(inputs["backbone"])] for inputs in pack.inputs]
    return torch.cat(each) if len(each) > 1 else each[0]


def _new_module(pack: Pack, inputs: int, text_width: int) -> ProxyPurifier:
    params = {f"{part}_{name}": value for part in ("proxy", "purifier") for name, value in pack.section(part).items()}
    return construct(ProxyPurifier, params, pack.runtime, inputs, text_width)


def _text_targets(pack: Pack) -> TextTargets:
    params = pack.section("align")
    shuffled = params["targets"] == "shuffled"
    # The control shuffles its mode's default targets, and joint mode's are standardised.
    standardized = params["targets"] == "standardized" or (shuffled and params["mode"] == "joint")
    config = TargetConfig(
        nodes=params["nodes"], standardized=standardized, shuffled=shuffled, smoothing=params["smoothing"]
    )
    return TextTargets(pack.members, config, pack.problem, pack.text)
