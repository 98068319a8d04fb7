"""Joint training, an extension of the paper: the backbone learns from labels and text at once."""

from __future__ import annotations

from torch import Tensor, nn

from dglmodels.backbones.base import Backbone
from dglmodels.classifier.config import FitConfig
from dglmodels.classifier.fit import on_validation_nodes
from dglmodels.classifier.objective import Objective
from dglmodels.classifier.readout import Affine, Readout
from dglmodels.kernels.optimizer import Group, PerMember
from dglmodels.methods.proxy_purifier.alignment import AlignConfig
from dglmodels.methods.proxy_purifier.folding import fold, folded_forward, followed_by, plus_linear
from dglmodels.methods.proxy_purifier.model import ProxyPurifier
from dglmodels.methods.proxy_purifier.targets import TextTargets
from dglmodels.nn.features import take_rows
from dglmodels.nn.layers import Dropout, Linear
from dglmodels.training.log import History
from dglmodels.training.loop import Trainer
from dglmodels.training.phase import Phase
from dglmodels.training.problem import Problem


class JointModel(nn.Module):
    """Logits are a linear map of z = ReLU(backbone), of p = module(z), or of both."""

    def __init__(
        self, backbone: Backbone, head: Linear, module: ProxyPurifier, drop: Dropout, classifier_input: str
    ) -> None:
        super().__init__()
        self.backbone, self.head, self.module, self.drop = backbone, head, module, drop
        self._classifier_input = classifier_input

    def classify(self, backbone_outputs: Tensor) -> Tensor:
        readout = self.readout()
        return readout(self.drop(backbone_outputs.relu()), self.module.precision.dtype, self.module.drop.hidden_layer)

    def readout(self) -> Readout:
        """The module and the head as one function of z, which never forms p."""
        head, z_width = Affine.of(self.head), self.module.inputs
        if self._classifier_input == "z":
            return Readout(head)
        if self._classifier_input == "p":
            return followed_by(fold(self.module), head)
        on_p = Affine(head.weight[:, z_width:], head.bias)
        return plus_linear(followed_by(fold(self.module), on_p), head.weight[:, :z_width])


def head_inputs(classifier_input: str, z_width: int, text_width: int) -> int:
    return {"z": z_width, "p": text_width, "both": z_width + text_width}[classifier_input]


def fit_jointly(
    trainer: Trainer,
    model: JointModel,
    problem: Problem,
    targets: TextTargets,
    training: FitConfig,
    alignment: AlignConfig,
    weight: PerMember,
) -> list[History]:
    """Minimise L_task + weight L_align / d_t. With a batch size, each epoch aligns a fresh sample of nodes."""
    members, backbone = trainer.runtime.members, model.backbone
    objective, alignment_loss = Objective(backbone, training), alignment.loss_for(members, targets)
    weights = members.tensor(tuple(each / targets.width for each in members.each(weight)))
    whole_graph = problem.training(hops=None)
    size = min(alignment.batch_size or targets.count, targets.count)
    sample = members.permutations(targets.count, "batches")[:, :size].clone() if size < targets.count else None
    all_targets = targets.rows() if sample is None else None

    def resample(epoch: int) -> None:
        if sample is not None:
            sample.copy_(members.permutations(targets.count, "batches", epoch)[:, :size])

    def losses() -> list[Tensor]:
        task_loss, outputs = objective.supervise(whole_graph, model.classify)
        z = targets.inputs(outputs.relu())
        p = folded_forward(model.module, z if sample is None else take_rows(z, sample))
        t = targets.rows(sample) if all_targets is None else all_targets
        return [task_loss + weights * alignment_loss(p, t)]

    optimizer = training.new_optimizer(
        trainer.runtime,
        *backbone.optimizer_groups(training.lr, training.weight_decay),
        Group(model.head.parameters(), training.lr, training.weight_decay),
        alignment.optimizer_group(model.module),
    )
    phase = Phase(optimizer, losses, prepare=resample, replayable=backbone.is_replayable)
    selection = on_validation_nodes(backbone, model.classify, problem, training)
    return trainer.train(model, [phase], training.epochs, selection, objective.curves)
