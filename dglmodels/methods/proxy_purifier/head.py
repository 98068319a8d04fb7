"""The paper's second stage: a linear classifier on the frozen module's p, by Eq. 7."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from dglmodels.classifier.readout import Affine, Readout
from dglmodels.kernels.optimizer import Group, Optimizer, PerMember
from dglmodels.kernels.padding import as_factor
from dglmodels.methods.proxy_purifier.folding import followed_by, split_last_layer
from dglmodels.nn.features import take_rows
from dglmodels.nn.layers import Linear
from dglmodels.training.labels import LabelledRows, Labels
from dglmodels.training.log import History
from dglmodels.training.loop import Trainer
from dglmodels.training.phase import Phase

_ROWS_AT_ONCE = 8192


@dataclass(frozen=True, kw_only=True)
class HeadConfig:
    lr: PerMember
    weight_decay: PerMember
    epochs: int


def fit_head(
    trainer: Trainer, config: HeadConfig, z: Tensor, module: Readout | None, labels: Labels
) -> tuple[Readout, list[History]]:
    """Without a module, the head reads z [M, N, F] itself. Returns the module and the head, folded into one."""
    dtype = trainer.runtime.precision.dtype
    encode, last_layer = _split_where_narrowest(module)

    def encoded(labelled: LabelledRows) -> tuple[Tensor, LabelledRows]:
        parts = labelled.rows.split(_ROWS_AT_ONCE, 1)
        inputs = torch.cat([as_factor(encode(take_rows(z, rows)).detach(), dtype) for rows in parts], 1)
        return inputs, LabelledRows.all_of(labelled.y, labelled.learning_task)

    def classify(inputs: Tensor) -> Tensor:
        if last_layer:
            return followed_by(last_layer, Affine.of(head))(inputs, dtype)
        return Affine.of(head)(inputs, dtype)

    train_inputs, train = encoded(labels.train)
    val_inputs, val = encoded(labels.val)
    head = Linear(trainer.runtime, module.skip.weight.shape[2] if module else z.shape[2], labels.learning_task.outputs)
    optimizer = Optimizer(Group(head.parameters(), config.lr, config.weight_decay))
    phase = Phase(optimizer, lambda: [train.loss(classify(train_inputs))])
    histories = trainer.train(head, [phase], config.epochs, labels.selection(val, lambda: classify(val_inputs)))
    with torch.no_grad():
        return followed_by(module, Affine.of(head)) if module else Readout(Affine.of(head)), histories


def _split_where_narrowest(module: Readout | None) -> tuple[Callable[[Tensor], Tensor], Readout | None]:
    """The frozen module is applied to the nodes once, before the head trains. Usually that is all of it.

    If p is wider than the input of the module's last layer, that layer is left out and returned. Each step then
    multiplies its weights with the head's, which is cheaper than reading p.
    """
    if module is None:
        return (lambda z: z), None
    before, last_layer = split_last_layer(module)
    inputs, outputs = last_layer.skip.weight.shape[1:]
    return (before, last_layer) if inputs < outputs else (module, None)
