"""What planning needs to know of a class."""

from __future__ import annotations

from typing import Any

from torch import nn

from dglmodels.backbones.base import Backbone
from dglmodels.backbones.layered import Layer
from dglmodels.spec.own_models import ModelFacts, Signature


def facts_of(model: Any) -> ModelFacts | None:
    """None for a function that builds a module, since its result is unknown."""
    if not (isinstance(model, type) and issubclass(model, nn.Module)):
        return None
    kind = "kit backbone" if issubclass(model, Backbone) else "kit layer" if issubclass(model, Layer) else "ordinary"
    return ModelFacts(kind, Signature.of_class(model), Signature.of(model.forward))
