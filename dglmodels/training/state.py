"""All that a training needs to go on from the end of an epoch, as tensors by name with the member axis first."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from dglmodels.nn.weights import Weights, with_prefix
from dglmodels.spec.config import section
from dglmodels.training.log import TrainingLog
from dglmodels.training.phase import Phase


class TrainingState:
    def __init__(self, model: nn.Module, phases: Sequence[Phase], log: TrainingLog, training: int) -> None:
        """`training` counts the stage's trainings from 1."""
        self._log, self._training = log, training
        self._members = log.losses.shape[1]
        self._attributes = _PlainAttributes(model)
        weights = {id(parameter) for parameter in model.parameters()}  # the log has those
        moments = [tensor for phase in phases for tensor in phase.optimizer.state if id(tensor) not in weights]
        self._tensors = {str(index): tensor.detach() for index, tensor in enumerate([*log.state, *moments])}

    def saved(self, next_epoch: int) -> Weights:
        state = {name: self._by_member(tensor) for name, tensor in self._tensors.items()}
        state |= with_prefix("curve", {name: values.T for name, values in self._log.extra.items()})
        if self._members == 1:
            state |= with_prefix("attribute", self._attributes.changed())
        return state | {"position": torch.tensor([[self._training, next_epoch]] * self._members)}

    def restore(self, saved: Weights) -> int:
        """Returns the epoch to go on with: 0 if the state is another training's, or a model's of other sizes."""
        if not saved:
            return 0
        training, next_epoch = saved["position"][0].tolist()
        shapes = {name: self._by_member(tensor).shape for name, tensor in self._tensors.items()}
        if training != self._training or shapes != {name: saved[name].shape for name in saved if name.isdigit()}:
            return 0
        for name, tensor in self._tensors.items():
            tensor.copy_(saved[name] if tensor.ndim else saved[name][0])
        device = self._log.losses.device
        self._log.extra |= {name: values.T.to(device, copy=True) for name, values in section(saved, "curve").items()}
        self._attributes.restore(section(saved, "attribute"), device)
        return int(next_epoch)

    def _by_member(self, tensor: Tensor) -> Tensor:
        return tensor if tensor.ndim else tensor.expand(self._members)


class _PlainAttributes:
    """The numbers and tensors that a user's modules keep outside their `state_dict`, such as a count of steps."""

    def __init__(self, model: nn.Module) -> None:
        modules = model.named_modules()
        self._modules = {name: each for name, each in modules if not type(each).__module__.startswith("dglmodels.")}
        self._at_first = {name: (value, _version(value)) for name, value in self._values()}

    def changed(self) -> dict[str, Tensor]:
        found = {}
        for name, value in self._values():
            first, version = self._at_first.get(name, (None, None))
            if value is first and _version(value) == version:
                continue
            if isinstance(value, Tensor):
                found[f"tensor.{name}"] = value
            else:
                found[f"number.{name}"] = torch.tensor(value, dtype=torch.float64 if isinstance(value, float) else None)
        return found

    def restore(self, saved: Weights, device: torch.device) -> None:
        numbers = {name: value.item() for name, value in section(saved, "number").items()}
        tensors = {name: value.to(device, copy=True) for name, value in section(saved, "tensor").items()}
        for name, value in (numbers | tensors).items():
            module, _, attribute = name.rpartition(".")
            setattr(self._modules[module], attribute, value)

    def _values(self) -> Iterator[tuple[str, Any]]:
        for path, module in self._modules.items():
            unsaved_buffers = {name: module._buffers.get(name) for name in module._non_persistent_buffers_set}
            for name, value in (vars(module) | unsaved_buffers).items():
                is_dense_tensor = type(value) is Tensor and value.layout == torch.strided
                if name != "training" and (is_dense_tensor or isinstance(value, int | float)):
                    yield f"{path}.{name}", value


def _version(value: Any) -> int | None:
    """It rises whenever a tensor is written to."""
    return value._version if isinstance(value, Tensor) else None
