"""The training loop of every model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from dglmodels.core.adam import Adam
from dglmodels.core.capture import Replayed
from dglmodels.core.members import Members

CURVE_POINTS = 50


@dataclass(frozen=True)
class Phase:
    """An optimiser and its losses. Phases take turns of `epochs` epochs."""

    optimizer: Adam
    losses: Callable[[], Iterable[Tensor]]
    """The epoch's losses, each [M], with one optimiser step after each."""
    epochs: int = 1
    prepare: Callable[[int], None] | None = None
    """Host work before an epoch. It must write into tensors that already exist."""
    replayable: bool = True
    """Whether every epoch runs the same kernels on the same shapes."""


@dataclass(frozen=True)
class History:
    """One member's training."""

    curves: Mapping[str, tuple[list[int], list[float]]]
    """Epochs, counted from 1, and values."""
    best_epoch: int | None
    diverged_at: int | None


def train(
    members: Members,
    model: nn.Module,
    phases: Sequence[Phase],
    epochs: int,
    validate: Callable[[], Tensor] | None = None,
    watch: Callable[[], Mapping[str, Tensor]] | None = None,
) -> list[History]:
    """Train for all the epochs. With `validate`, leave each member at its first best epoch.

    `validate` gives accuracies [M] after every epoch. `watch` gives further curves, at the curves' points only.
    """
    log = _Log(members, model, epochs, validate, watch)
    state = [*log.state, *(tensor for phase in phases for tensor in phase.optimizer.state)]
    members.trainings += 1
    first = _resume(members, state)
    members.clock.fill_(first)

    def run_epoch(phase: Phase) -> None:
        log.set_training(True)
        # A running sum: a list of small tensors would pin the heap between large freed ones.
        total, steps = torch.zeros(len(members), device=members.device), 0
        for losses in phase.losses():
            phase.optimizer.step(losses)
            total += losses.detach()
            steps += 1
        log.close_epoch(total / steps)

    turns: list[tuple[Phase, Callable[[], None]]] = []
    for phase in phases:
        step = partial(run_epoch, phase)
        turns += [(phase, Replayed(step) if members.recorded and phase.replayable else step)] * phase.epochs
    for epoch in range(first, epochs):
        phase, run = turns[epoch % len(turns)]
        members.start_epoch(epoch)
        if phase.prepare:
            phase.prepare(epoch)
        run()
        log.watch(epoch)
        if members.checkpoints and members.checkpoints.due():
            position = torch.tensor([members.trainings, epoch + 1])
            members.checkpoints.save({"position": position} | {str(i): tensor for i, tensor in enumerate(state)})
    return log.finish()


def _resume(members: Members, state: Sequence[Tensor]) -> int:
    """Load the checkpoint, if it is this training's, and return the epoch to go on with."""
    saved = members.checkpoints.load() if members.checkpoints else {}
    if not saved or saved["position"][0] != members.trainings:
        return 0
    for index, tensor in enumerate(state):
        tensor.detach().copy_(saved[str(index)])
    return int(saved["position"][1])


class _Log:
    """Losses, accuracies and the best weights. All stay on the device until the training ends."""

    def __init__(
        self,
        members: Members,
        model: nn.Module,
        epochs: int,
        validate: Callable[[], Tensor] | None,
        watch: Callable[[], Mapping[str, Tensor]] | None,
    ) -> None:
        self._members, self._validate, self._watch = members, validate, watch
        self._modules = list(model.modules())
        self._model = model
        self._points = np.unique(np.linspace(0, epochs - 1, min(epochs, CURVE_POINTS)).round().astype(int))
        self._slots = {int(epoch): slot for slot, epoch in enumerate(self._points)}
        blank = partial(torch.zeros, device=members.device)
        self._loss, self._accuracy = blank(epochs, len(members)), blank(epochs, len(members))
        self._top = blank(len(members)) - 1
        self._weights = [tensor.view(len(members), -1) for tensor in model.state_dict().values()]
        self._best = [tensor.clone() for tensor in self._weights] if validate else []
        with torch.no_grad():
            self._watched = {name: blank(len(self._points), len(members)) for name in (watch() if watch else ())}
        self.state = [self._loss, self._accuracy, self._top, *self._weights, *self._best, *self._watched.values()]

    def set_training(self, training: bool) -> None:
        # Module.train walks the tree anew, which takes a tenth of a small model's epoch.
        for module in self._modules:
            module.__dict__["training"] = training

    @torch.no_grad()
    def close_epoch(self, loss: Tensor) -> None:
        members = self._members
        self._loss.index_copy_(0, members.clock, loss[None])
        if self._validate:
            self.set_training(False)
            accuracy = self._validate()
            self._accuracy.index_copy_(0, members.clock, accuracy[None])
            better = accuracy > self._top
            if members.recorded or better.any():
                torch.maximum(accuracy, self._top, out=self._top)
                for weight, best in zip(self._weights, self._best):
                    torch.where(better[:, None], weight, best, out=best)
        members.clock += 1

    def watch(self, epoch: int) -> None:
        if self._watch and epoch in self._slots:
            with torch.no_grad():
                for name, values in self._watch().items():
                    self._watched[name][self._slots[epoch]] = values

    def finish(self) -> list[History]:
        for weight, best in zip(self._weights, self._best):
            weight.copy_(best)
        self._model.eval()
        loss, accuracy = self._loss.cpu().numpy(), self._accuracy.cpu().numpy()
        curves = {"loss": loss[self._points]} | {name: log.cpu().numpy() for name, log in self._watched.items()}
        selects = self._validate is not None and len(loss) > 0
        if selects:
            curves["val_accuracy"] = accuracy[self._points]
        broken = ~np.isfinite(loss)
        return [
            History(
                {name: ((self._points + 1).tolist(), values[:, m].tolist()) for name, values in curves.items()},
                int(accuracy[:, m].argmax()) + 1 if selects else None,
                int(broken[:, m].argmax()) + 1 if broken[:, m].any() else None,
            )
            for m in range(len(self._members))
        ]
