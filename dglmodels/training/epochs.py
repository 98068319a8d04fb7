"""Running a phase's epochs. A GPU runs the first ones as they are, captures one as a CUDA graph, and replays that."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor

from dglmodels.kernels.capture import WARM_UP_STEPS, Capture, CaptureError, capture, warm_up
from dglmodels.nn.runtime import Runtime
from dglmodels.training.log import TrainingLog
from dglmodels.training.phase import Phase

_CHECKED_EPOCHS = 3
# A GPU sums in no fixed order, and Adam turns the noise in a gradient near zero into a whole step.
_TOLERANCES = {"losses": 0.01, "scores": 0.02, "weights": 0.2}


class EpochRunner:
    def __init__(self, runtime: Runtime, phase: Phase, log: TrainingLog, capture: Capture) -> None:
        self.has_checked_capture = False
        self._members, self._clock, self._phase, self._log = runtime.members, runtime.clock, phase, log
        self._capture = capture if phase.replayable else Capture.OFF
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
        self._clock.start_epoch(epoch)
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
        self._clock.start_epoch(epoch)
        return capture(self._step)

    def _checked_capture(self, epoch: int) -> Callable[[], None]:
        """Raises CaptureError unless a few replayed epochs do what eager ones do."""
        epochs = range(epoch, min(epoch + _CHECKED_EPOCHS, len(self._log.losses)))
        eager = self._try_out(self._step_on_side_stream, epochs)  # first: the graph keeps its memory to itself
        replay = self._captured(epoch)
        replayed = self._try_out(replay, epochs)
        for name, tolerance in _TOLERANCES.items():
            size = eager[name].norm(dim=1)
            agrees = replayed[name].sub_(eager[name]).norm(dim=1) <= tolerance * size
            if not (agrees | ~size.isfinite()).all():
                raise CaptureError(f"replayed epochs gave other {name} than eager ones")
        self.has_checked_capture = True
        return replay

    def _try_out(self, step: Callable[[], None], epochs: range) -> dict[str, Tensor]:
        """What these epochs do to each member. The training is left as it was."""
        optimizer, log = self._phase.optimizer, self._log
        state = [tensor.detach() for tensor in (*optimizer.state, *log.state, self._clock.device_epoch)]
        before = [tensor.clone() for tensor in state]
        for epoch in epochs:
            self._run(epoch, step)
        moves = [(now.detach() - then).flatten(1) for now, then in zip(optimizer.parameters, before)]
        outcome = {
            "losses": log.losses[epochs.start : epochs.stop].T.clone(),
            "scores": 1 + log.scores[epochs.start : epochs.stop].T.abs(),  # so that 0 has a tolerance too
            "weights": torch.cat(moves, 1),
        }
        for tensor, value in zip(state, before):
            tensor.copy_(value)
        return outcome
