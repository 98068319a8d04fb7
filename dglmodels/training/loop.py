"""The training loop of every model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from torch import nn

from dglmodels.kernels.capture import Capture
from dglmodels.nn.runtime import Runtime
from dglmodels.nn.weights import Weights
from dglmodels.training.epochs import EpochRunner
from dglmodels.training.log import History, TrainingLog
from dglmodels.training.phase import ExtraCurves, Phase, Selection
from dglmodels.training.state import TrainingState


class Checkpoints(Protocol):
    """Where the loop leaves its state now and then, and finds it after a crash."""

    def due(self) -> bool: ...

    def save(self, state: Weights) -> None: ...

    def load(self) -> Weights: ...


class Trainer:
    """Trains the models of one pack, one after the other. With `pause`, no training goes past that many epochs."""

    def __init__(
        self,
        runtime: Runtime,
        checkpoints: Checkpoints | None = None,
        capture: Capture = Capture.CHECKED,
        pause: int | None = None,
    ) -> None:
        self.runtime = runtime
        self.has_checked_capture = False
        self.paused_state: Weights | None = None
        """That of the first training that was paused. Later ones build on its unfinished result."""
        self._checkpoints, self._pause = checkpoints, pause
        self._capture = Capture.OFF if runtime.members.device.type == "cpu" else capture
        self._trainings = 0
        runtime.clock.may_replay = self._capture is not Capture.OFF

    def scratch(self, seeds: Sequence[int] | None = None) -> Trainer:
        """For a training on the side, without checkpoints or a pause. Its random draws start anew."""
        members = self.runtime.members.with_seeds(seeds) if seeds else self.runtime.members
        return Trainer(Runtime(members, self.runtime.precision.dtype), capture=self._capture)

    def train(
        self,
        model: nn.Module,
        phases: Sequence[Phase],
        epochs: int,
        selection: Selection | None = None,
        extra_curves: ExtraCurves | None = None,
    ) -> list[History]:
        self._trainings += 1
        log = TrainingLog(self.runtime, model, epochs, selection, extra_curves)
        state = TrainingState(model, phases, log, self._trainings)
        first_epoch = state.restore(self._checkpoints.load()) if self._checkpoints else 0
        end = min(epochs, self._pause or epochs)
        self.runtime.clock.device_epoch.fill_(first_epoch)
        turns: list[EpochRunner] = []
        for phase in phases:
            runner = EpochRunner(self.runtime, phase, log, self._capture)
            turns += [runner] * phase.epochs
        for epoch in range(first_epoch, end):
            turns[epoch % len(turns)].run(epoch)
            log.record_extra_curves(epoch)
            if log.is_out_of_patience(epoch):
                break
            if self._checkpoints and self._checkpoints.due():
                self._checkpoints.save(state.saved(epoch + 1))
        self.has_checked_capture |= any(runner.has_checked_capture for runner in turns)
        if end < epochs and self.paused_state is None:
            self.paused_state = {name: tensor.detach().clone() for name, tensor in state.saved(end).items()}
        return log.finish(end)
