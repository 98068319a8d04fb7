"""What a training keeps of its epochs: losses, validation scores and the best weights."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dglmodels.nn.runtime import Runtime
from dglmodels.spec.output import Curve, Output
from dglmodels.training.phase import ExtraCurves, Selection

CURVE_POINTS = 50
_EPOCHS_BETWEEN_QUESTIONS = 10


@dataclass(frozen=True)
class History:
    """One member's training. Epochs count from 1."""

    curves: Mapping[str, Curve]
    best_epoch: int | None
    diverged_at: int | None

    def as_output(self, tensors: Mapping[str, Any], metrics: Mapping[str, float] | None = None) -> Output:
        """A stage's output with these curves."""
        metrics = dict(metrics or {})
        if self.best_epoch:
            metrics["best_epoch"] = self.best_epoch
        failure = f"diverged: the loss is not finite from epoch {self.diverged_at}" if self.diverged_at else None
        return Output(metrics, tensors, self.curves, failure)


class TrainingLog:
    """Everything stays on the device until the training ends, so that a GPU never waits for the host."""

    def __init__(
        self,
        runtime: Runtime,
        model: nn.Module,
        epochs: int,
        selection: Selection | None,
        extra_curves: ExtraCurves | None,
    ) -> None:
        self._clock, self._model, self._selection, self._extra_curves = runtime.clock, model, selection, extra_curves
        self._modules = list(model.modules())
        self._has_own_modes = any(getattr(m.train, "__func__", None) is not nn.Module.train for m in self._modules)
        self._shown_epochs = np.unique(np.linspace(0, epochs - 1, min(epochs, CURVE_POINTS)).round().astype(int))
        self._point_of_epoch = {int(epoch): point for point, epoch in enumerate(self._shown_epochs)}

        members, zeros = len(runtime.members), partial(torch.zeros, device=runtime.members.device)
        self.losses, self.scores = zeros(epochs, members), zeros(epochs, members)
        self._best_score = zeros(members) - torch.inf
        self._best_epoch = zeros(members)
        self._patience = None
        if selection and selection.patience is not None:
            self._patience = runtime.members.tensor(selection.patience)
        self._weights = [tensor.view(members, -1) for tensor in model.state_dict().values()]
        self._best_weights = [tensor.clone() for tensor in self._weights] if selection else []
        self.extra: dict[str, Tensor] = {}
        """The extra curves, [points, M] by name. They are known only once they have been computed."""

    @property
    def state(self) -> list[Tensor]:
        """What a checkpoint must hold, beside the extra curves. The member axis comes first."""
        by_epoch = [self.losses.T, self.scores.T]
        return [*by_epoch, self._best_score, self._best_epoch, *self._best_weights, *self._weights]

    def set_training(self, training: bool) -> None:
        if self._has_own_modes:  # such as one that keeps BatchNorm frozen
            self._model.train(training)
            return
        # Module.train walks the tree anew, which takes a tenth of a small model's epoch.
        for module in self._modules:
            module.__dict__["training"] = training

    @torch.no_grad()
    def close_epoch(self, loss: Tensor) -> None:
        self.losses.index_copy_(0, self._clock.device_epoch, loss[None])
        if self._selection:
            self.set_training(False)
            score = self._selection.score().float()
            self.scores.index_copy_(0, self._clock.device_epoch, score[None])
            self._keep_if_better(score if self._selection.sign > 0 else -score)
        self._clock.device_epoch += 1

    def record_extra_curves(self, epoch: int) -> None:
        if self._extra_curves and epoch in self._point_of_epoch:
            with torch.no_grad():
                for name, values in self._extra_curves().items():
                    if name not in self.extra:
                        self.extra[name] = self.losses.new_zeros(len(self._shown_epochs), self.losses.shape[1])
                    self.extra[name][self._point_of_epoch[epoch]] = values

    def is_out_of_patience(self, epoch: int) -> bool:
        """Whether all members have stopped. A GPU is asked only now and then, since the host must wait for it."""
        if self._patience is None or not (self._patience.is_cpu or epoch % _EPOCHS_BETWEEN_QUESTIONS == 0):
            return False
        return bool((epoch - self._best_epoch >= self._patience).all())

    def finish(self, end: int) -> list[History]:
        """After `end` epochs. Leaves the model with its best weights, and in evaluation mode."""
        for weight, best in zip(self._weights, self._best_weights):
            weight.copy_(best)
        self._model.eval()
        losses, scores = self.losses.cpu().numpy(), self.scores.cpu().numpy()
        curves = {"loss": losses[self._shown_epochs]}
        curves |= {name: values.cpu().numpy() for name, values in self.extra.items()}
        selection = self._selection if len(losses) else None
        if selection:
            curves[selection.name] = scores[self._shown_epochs]
        best_epochs = self._best_epoch.cpu().numpy().astype(int) + 1
        last_epochs = np.full_like(best_epochs, end)
        if self._patience is not None:
            last_epochs = np.minimum(last_epochs, best_epochs + self._patience.cpu().numpy().astype(int))
        histories = []
        for member, (best_epoch, last_epoch) in enumerate(zip(best_epochs.tolist(), last_epochs)):
            epochs = (self._shown_epochs[self._shown_epochs < last_epoch] + 1).tolist()
            own_curves = {
                name: Curve(epochs, values[: len(epochs), member].tolist()) for name, values in curves.items()
            }
            not_finite = np.flatnonzero(~np.isfinite(losses[:last_epoch, member]))
            diverged_at = int(not_finite[0]) + 1 if len(not_finite) else None
            histories.append(History(own_curves, best_epoch if selection else None, diverged_at))
        return histories

    def _keep_if_better(self, merit: Tensor) -> None:
        epoch, is_better = self._clock.device_epoch, merit > self._best_score
        if self._patience is not None:  # a member that has stopped is carried along by its pack, and keeps its best
            is_better &= epoch - self._best_epoch <= self._patience
        if is_better.is_cpu and not is_better.any():  # on a GPU, asking would make the host wait
            return
        torch.where(is_better, merit, self._best_score, out=self._best_score)
        torch.where(is_better, epoch.float(), self._best_epoch, out=self._best_epoch)
        for weight, best in zip(self._weights, self._best_weights):
            if is_better.is_cpu and is_better.all():
                best.copy_(weight)
            else:
                torch.where(is_better[:, None], weight, best, out=best)
