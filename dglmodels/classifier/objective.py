"""What a classifier's training minimises: the loss on its labels, and the terms that its modules add."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from dglmodels.backbones.base import Backbone
from dglmodels.classifier.config import FitConfig
from dglmodels.errors import did_you_mean
from dglmodels.training.labels import LabelledRows
from dglmodels.training.problem import View


class Objective:
    """In its forward pass, any module of a backbone may set `self.extra_losses` to terms by name.

    A term is a number for each member, or a function that gives one from the training nodes' rows and labels.
    """

    def __init__(self, backbone: Backbone, config: FitConfig) -> None:
        self._backbone, self._members = backbone, backbone.runtime.members
        self._device = self._members.device
        self._modules = list(backbone.modules())
        self._smoothing = self._members.tensor(config.label_smoothing) if config.label_smoothing else None
        self._weights = config.loss_weights or {}
        self._latest: dict[str, Tensor] = {}

    def supervise(self, view: View, classify: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
        """The loss [M], and the backbone's outputs."""
        self.take_terms()  # those of the validation pass
        loss, outputs = self._backbone.supervise(replace(view, labelled=self.smoothed(view.labelled)), classify)
        return self.total({"labels": loss}, view.labelled), outputs

    def smoothed(self, labelled: LabelledRows) -> LabelledRows:
        return replace(labelled, smoothing=self._smoothing)

    def total(self, terms: Mapping[str, Tensor], labelled: LabelledRows) -> Tensor:
        """The sum of `terms` and of the modules' weighted terms."""
        extra: dict[str, Tensor] = {}
        for name, term in self.take_terms():
            value = self._by_member(name, term(labelled.rows[0], labelled.y[0]) if callable(term) else term)
            extra[name] = extra[name] + value if name in extra else value
        terms = {name: self._by_member(name, term) for name, term in terms.items()}
        if extra or len(terms) > 1:
            self._latest |= {name: value.detach() for name, value in (terms | extra).items()}
        weights = {name: self._weights.get(name, 1) for name in extra}
        first, *others = *terms.values(), *(weight * extra[name] for name, weight in weights.items() if weight)
        self._check_weights()
        return sum(others, first)

    def take_terms(self) -> list[tuple[str, Any]]:
        found = []
        for module in self._modules:
            if terms := module.__dict__.get("extra_losses"):
                found += terms.items()
                terms.clear()
        return found

    def curves(self) -> dict[str, Tensor]:
        """Each term's latest value, before its weight."""
        return {f"{name}_loss": value for name, value in self._latest.items()}

    def _by_member(self, name: str, term: Tensor | float) -> Tensor:
        value = term if isinstance(term, Tensor) else torch.full((len(self._members),), term, device=self._device)
        if value.numel() != len(self._members):
            raise ValueError(f"the loss {name!r} must be one number for each model, not {list(value.shape)}")
        return value.reshape(-1).float()

    def _check_weights(self) -> None:
        for name in self._weights.keys() - self._latest.keys():
            known = [term for term in self._latest if term != "labels"]
            hint = did_you_mean(name, known) or f" It has {', '.join(known) or 'none'}."
            raise ValueError(f"losses.{name}: the model sets no such term in `extra_losses`.{hint}")
