"""Training an ordinary module in batches, in the shared loop."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
import torch
from torch import Tensor, nn

from dglmodels.classifier.stored import calibrated_outputs
from dglmodels.kernels.optimizer import Group, Optimizer
from dglmodels.nn.weights import Weights, with_prefix
from dglmodels.spec.config import construct
from dglmodels.spec.output import Output
from dglmodels.task import Task
from dglmodels.training.labels import LabelledRows
from dglmodels.training.log import History
from dglmodels.training.phase import Phase, Selection
from dglmodels.training.schedule import rate_factors

_STEPS_BETWEEN_CHECKPOINTS = 20


@dataclass(frozen=True, kw_only=True)
class Tuning:
    lr: float
    weight_decay: float
    epochs: int
    batch_size: int

    @staticmethod
    def of(task: Task, section: str) -> Tuning:
        return construct(Tuning, task.section(section))


def tune(
    task: Task,
    module: nn.Module,
    loss_of: Callable[[np.ndarray], Tensor],
    examples: int,
    config: Tuning,
    selection: Selection | None = None,
    warmup_epochs: float | None = None,
) -> History:
    """AdamW on shuffled batches of the examples' numbers. With a warm-up, the rate then falls linearly.

    Without a selection, the loop's epochs are a few steps each, so that a long pass can resume in its middle.
    """
    members, steps_in_an_epoch = task.pack.members, ceil(examples / config.batch_size)
    steps = config.epochs * steps_in_an_epoch
    stride = steps_in_an_epoch if selection else min(steps_in_an_epoch, _STEPS_BETWEEN_CHECKPOINTS)
    factors = np.ones(steps)
    if warmup_epochs is not None:
        factors = rate_factors("linear", round(warmup_epochs * steps_in_an_epoch), steps)
    factor = torch.ones((), device=task.device)

    def losses() -> Iterator[Tensor]:
        first = task.pack.runtime.clock.epoch * stride
        members.seed_globally("steps", first)
        for step in range(first, min(first + stride, steps)):
            epoch, place = divmod(step, steps_in_an_epoch)
            order = members.rng(task.seed, "batches", epoch).permutation(examples)
            factor.fill_(factors[step])
            yield loss_of(np.array_split(order, steps_in_an_epoch)[place]).float().reshape(1)

    group = Group(module.parameters(), config.lr, config.weight_decay)
    phase = Phase(Optimizer(group, rule="adamw", schedule=lambda: factor), losses, replayable=False)
    return task.pack.trainer.train(module, [phase], ceil(steps / stride), selection)[0]


def on_validation(task: Task, logits_of: Callable[[np.ndarray], Tensor], patience: int | None = None) -> Selection:
    """`logits_of` gives [n, C] for some nodes."""
    labels = task.pack.labels
    nodes, val = labels.val.rows[0].cpu().numpy(), LabelledRows.all_of(labels.val.y, labels.learning_task)
    return replace(labels.selection(val, lambda: logits_of(nodes)[None]), patience=patience)


def scored(task: Task, logits: Tensor, weights: Weights | None = None, history: History | None = None) -> Output:
    """The scores of logits [N, C], with the weights under `model`."""
    weights = with_prefix("model", weights or {})
    histories = [history or History({}, None, None)]
    return calibrated_outputs(logits[None].detach().float(), task.pack.labels, [weights], histories)[0]


def score_shards(task: Task) -> Output:
    (joined,) = task.inputs.values()
    return scored(task, joined["logits"])
