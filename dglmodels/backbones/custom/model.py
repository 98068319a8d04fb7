"""Which kind of backbone a class from outside becomes."""

from __future__ import annotations

import pkgutil
from typing import Any

from dglmodels.backbones.base import Backbone
from dglmodels.backbones.custom.module import OwnModule
from dglmodels.backbones.custom.stack import OwnStack
from dglmodels.backbones.layered import Layer, Layered, StackConfig
from dglmodels.nn.layers import BatchNorm
from dglmodels.nn.runtime import Runtime
from dglmodels.spec.config import Config
from dglmodels.spec.model_names import is_library_layer
from dglmodels.spec.own_models import Signature


def own_backbone(
    runtime: Runtime,
    inputs: int,
    outputs: int,
    *,
    model: Any,
    args: Config,
    stack: StackConfig,
    stacked: bool | None,
    hops: int | None,
    is_evaluator: bool | None,
) -> Backbone:
    """`model` is a class, or the name of an installed one."""
    is_layer = stacked or is_library_layer(model)
    model = pkgutil.resolve_name(model) if isinstance(model, str) else model
    if isinstance(model, type) and issubclass(model, Backbone):
        names = Signature.of_class(model).names
        shared = {name: getattr(stack, name) for name in ("width", "dropout") if name in names}
        return _checked(model(runtime, inputs, outputs, **shared, **args))  # type: ignore[call-arg]
    if isinstance(model, type) and issubclass(model, Layer):
        return _checked(Layered(runtime, inputs, outputs, stack, lambda *widths: model(runtime, *widths, **args)))
    if len(runtime.members) != 1:
        raise ValueError("an ordinary torch module trains in a pack of one")
    if is_layer:
        return OwnStack(runtime, inputs, outputs, stack, model, args, bool(is_evaluator))
    return OwnModule(runtime, inputs, outputs, model, args, hops, bool(is_evaluator))


def _checked(backbone: Backbone) -> Backbone:
    """One that is written on the kit."""
    for name, tensor in backbone.state_dict().items():
        if tensor.shape[:1] != (len(backbone.runtime.members),):
            raise ValueError(f"the weight {name} has no member axis. Make it with the kit's layers or its initializer")
    backbone.trains_on_whole_graph |= any(isinstance(module, BatchNorm) for module in backbone.modules())
    return backbone


MODEL = own_backbone
