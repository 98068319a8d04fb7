"""A backbone from its section of the parameters."""

from __future__ import annotations

from importlib import import_module

from dglmodels.backbones import model_module
from dglmodels.backbones.base import Backbone
from dglmodels.nn.runtime import Runtime
from dglmodels.spec.config import Config, construct, section


def build_backbone(runtime: Runtime, inputs: int, outputs: int, params: Config) -> Backbone:
    """`params["model"]` is a built-in backbone's name, or a user's module class.

    The model is imported by name, so that no other is part of a task's key.
    """
    name = params["model"] if isinstance(params["model"], str) else "custom"
    model: type[Backbone] = import_module(model_module(name)).MODEL
    return construct(model, {"args": section(params, "args"), **params}, runtime, inputs, outputs)
