"""The training loop of every model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from dglmodels.core.adam import Adam
from dglmodels.core.capture import WARM_UP_STEPS, Capture, CaptureError, capture, warm_up
from dglmodels.core.members import Members

CURVE_POINTS = 50
_CHECKED_EPOCHS = 3
# A GPU sums in no fixed order, and Adam turns the noise in a gradient near zero into a whole step.
_TOLERANCES = {"losses": 0.01, "accuracies": 0.02, "weights": 0.2}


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

    turns: list[_PhaseRunner] = []
    for phase in phases:
        turns += [_PhaseRunner(members, phase, log, epochs)] * phase.epochs
    for epoch in range(first, epochs):
        turns[epoch % len(turns)].run(epoch)
        log.watch(epoch)
        if members.checkpoints and members.checkpoints.due():
            position = torch.tensor([members.trainings, epoch + 1])
            members.checkpoints.save({"position": position} | {str(i): tensor for i, tensor in enumerate(state)})
    return log.finish()


class _PhaseRunner:
    """Runs a phase's epochs. On a GPU it warms up, captures one epoch, and from then on replays it."""

    def __init__(self, members: Members, phase: Phase, log: _Log, epochs: int) -> None:
        self._members, self._phase, self._log, self._epochs = members, phase, log, epochs
        self._capture = members.capture if phase.replayable else Capture.OFF
        self._warm_ups = 0
        self._replay: Callable[[], None] | None = None

    def run(self, epoch: int) -> None:
        if self._capture is Capture.OFF:
            self._run(epoch, self._step)
            return
        if self._warm_ups < WARM_UP_STEPS:
            self._warm_ups += 1
            self._run(epoch, self._step_on_side_stream)
            return
        if self._replay is None:
            self._replay = self._checked_capture(epoch) if self._capture is Capture.CHECKED else self._captured(epoch)
        self._run(epoch, self._replay)

    def _run(self, epoch: int, step: Callable[[], None]) -> None:
        self._members.start_epoch(epoch)
        if self._phase.prepare:
            self._phase.prepare(epoch)
        step()

    def _step(self) -> None:
        self._log.set_training(True)
        # A running sum: a list of small tensors would pin the heap between large freed ones.
        total, steps = torch.zeros(len(self._members), device=self._members.device), 0
        for losses in self._phase.losses():
            self._phase.optimizer.step(losses)
            total += losses.detach()
            steps += 1
        self._log.close_epoch(total / steps)

    def _step_on_side_stream(self) -> None:
        warm_up(self._step)

    def _captured(self, epoch: int) -> Callable[[], None]:
        self._members.start_epoch(epoch)
        return capture(self._step)

    def _checked_capture(self, epoch: int) -> Callable[[], None]:
        epochs = range(epoch, min(epoch + _CHECKED_EPOCHS, self._epochs))
        eager = self._trial_run(self._step_on_side_stream, epochs)  # first: the graph keeps its memory to itself
        replay = self._captured(epoch)
        replayed = self._trial_run(replay, epochs)
        for name, tolerance in _TOLERANCES.items():
            size = eager[name].norm(dim=1)
            agrees = replayed[name].sub_(eager[name]).norm(dim=1) <= tolerance * size
            if not (agrees | ~size.isfinite()).all():
                raise CaptureError(f"replayed epochs gave other {name} than eager ones")
        self._members.has_checked_capture = True
        return replay

    def _trial_run(self, step: Callable[[], None], epochs: range) -> dict[str, Tensor]:
        """What these epochs do to each member. The training is left as it was."""
        optimizer, log = self._phase.optimizer, self._log
        state = [tensor.detach() for tensor in (*optimizer.state, *log.state, self._members.clock)]
        before = [tensor.clone() for tensor in state]
        for epoch in epochs:
            self._run(epoch, step)
        moves = [(now.detach() - then).flatten(1) for now, then in zip(optimizer.parameters, before)]
        outcome = {
            "losses": log.loss[epochs.start : epochs.stop].T.clone(),
            "accuracies": 1 + log.accuracy[epochs.start : epochs.stop].T,  # so that 0 has a tolerance too
            "weights": torch.cat(moves, 1),
        }
        for tensor, value in zip(state, before):
            tensor.copy_(value)
        return outcome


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
        self._has_own_modes = any(getattr(m.train, "__func__", None) is not nn.Module.train for m in self._modules)
        self._points = np.unique(np.linspace(0, epochs - 1, min(epochs, CURVE_POINTS)).round().astype(int))
        self._slots = {int(epoch): slot for slot, epoch in enumerate(self._points)}
        blank = partial(torch.zeros, device=members.device)
        self.loss, self.accuracy = blank(epochs, len(members)), blank(epochs, len(members))
        self._top = blank(len(members)) - 1
        self._weights = [tensor.view(len(members), -1) for tensor in model.state_dict().values()]
        self._best = [tensor.clone() for tensor in self._weights] if validate else []
        with torch.no_grad():
            self._watched = {name: blank(len(self._points), len(members)) for name in (watch() if watch else ())}
        self.state = [self.loss, self.accuracy, self._top, *self._weights, *self._best, *self._watched.values()]

    def set_training(self, training: bool) -> None:
        if self._has_own_modes:  # such as one that keeps BatchNorm frozen
            self._model.train(training)
            return
        # Module.train walks the tree anew, which takes a tenth of a small model's epoch.
        for module in self._modules:
            module.__dict__["training"] = training

    @torch.no_grad()
    def close_epoch(self, loss: Tensor) -> None:
        members = self._members
        self.loss.index_copy_(0, members.clock, loss[None])
        if self._validate:
            self.set_training(False)
            accuracy = self._validate()
            self.accuracy.index_copy_(0, members.clock, accuracy[None])
            better = accuracy > self._top
            if not better.is_cpu or better.any():  # asking would make the host wait for a GPU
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
        loss, accuracy = self.loss.cpu().numpy(), self.accuracy.cpu().numpy()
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
