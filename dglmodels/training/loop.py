"""The training loop of every model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor, nn

from dglmodels.kernels.capture import Capture
from dglmodels.nn.runtime import Runtime
from dglmodels.nn.weights import Weights, with_prefix
from dglmodels.spec.config import section
from dglmodels.training.epochs import EpochRunner
from dglmodels.training.log import History, TrainingLog
from dglmodels.training.phase import ExtraCurves, Phase, Selection


class Checkpoints(Protocol):
    """Where the loop leaves its state now and then, and finds it after a crash."""

    def due(self) -> bool: ...

    def save(self, state: Weights) -> None: ...

    def load(self) -> Weights: ...


class Trainer:
    """Trains the models of one pack, one after the other."""

    def __init__(
        self, runtime: Runtime, checkpoints: Checkpoints | None = None, capture: Capture = Capture.CHECKED
    ) -> None:
        self.runtime = runtime
        self.has_checked_capture = False
        self._checkpoints = checkpoints
        self._capture = Capture.OFF if runtime.members.device.type == "cpu" else capture
        self._trainings = 0
        runtime.clock.may_replay = self._capture is not Capture.OFF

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
        state = [*log.state, *(tensor for phase in phases for tensor in phase.optimizer.state)]
        first_epoch = self._resume(state, log)
        self.runtime.clock.device_epoch.fill_(first_epoch)
        turns: list[EpochRunner] = []
        for phase in phases:
            runner = EpochRunner(self.runtime, phase, log, self._capture)
            turns += [runner] * phase.epochs
        for epoch in range(first_epoch, epochs):
            turns[epoch % len(turns)].run(epoch)
            log.record_extra_curves(epoch)
            if log.is_out_of_patience(epoch):
                break
            self._save_if_due(state, log, epoch + 1)
        self.has_checked_capture |= any(runner.has_checked_capture for runner in turns)
        return log.finish()

    def _save_if_due(self, state: Sequence[Tensor], log: TrainingLog, next_epoch: int) -> None:
        if self._checkpoints and self._checkpoints.due():
            tensors = {str(index): tensor for index, tensor in enumerate(state)} | with_prefix("curve", log.extra)
            self._checkpoints.save(tensors | {"position": torch.tensor([self._trainings, next_epoch])})

    def _resume(self, state: Sequence[Tensor], log: TrainingLog) -> int:
        """Load the checkpoint, if it is this training's, and return the epoch to go on with."""
        saved = self._checkpoints.load() if self._checkpoints else {}
        if not saved:
            return 0
        training, next_epoch = saved["position"].tolist()
        if training != self._trainings:
            return 0
        for index, tensor in enumerate(state):
            tensor.detach().copy_(saved[str(index)])
        log.extra |= {name: values.to(log.losses.device) for name, values in section(saved, "curve").items()}
        return int(next_epoch)
