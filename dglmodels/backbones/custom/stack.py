"""A layer of DGL or PyG, stacked with the built-in switches."""

from __future__ import annotations

from typing import Any

from torch import Tensor, nn

from dglmodels.adapters.runner import ModuleRunner, shape_lazy_parameters
from dglmodels.backbones.custom.ordinary import OrdinaryBackbone, checked_outputs
from dglmodels.backbones.layered import Layered, StackConfig
from dglmodels.nn.features import Features
from dglmodels.nn.layers import Linear
from dglmodels.nn.runtime import Runtime
from dglmodels.spec.config import Config
from dglmodels.spec.own_models import LayerPlan, Signature


class OwnStack(OrdinaryBackbone, Layered):
    def __init__(
        self,
        runtime: Runtime,
        inputs: int,
        outputs: int,
        stack: StackConfig,
        layer: Any,
        args: Config,
        is_evaluator: bool,
    ) -> None:
        runtime.members.seed_globally("weights")

        def convolution(inputs: int, outputs: int) -> OwnLayer:
            return OwnLayer(runtime, inputs, outputs, layer, args, is_evaluator)

        super().__init__(runtime, inputs, outputs, stack, convolution)
        self.hops, self.sampled_hops = None, stack.layers
        self.get_ready()


class OwnLayer(nn.Module):
    """Several heads share the outputs among them, and are joined side by side."""

    def __init__(
        self, runtime: Runtime, inputs: int, outputs: int, layer: Any, args: Config, is_evaluator: bool
    ) -> None:
        super().__init__()
        plan = LayerPlan.of(Signature.of_class(layer), args, inputs, outputs)
        arguments = {**plan.arguments, **args}
        if plan.network:
            # Lazy, since some layers give it both ends of an edge.
            arguments[plan.network] = nn.Sequential(nn.LazyLinear(outputs), nn.ReLU(), nn.Linear(outputs, outputs))
        self.linear = Linear(runtime, inputs, outputs) if plan.needs_linear else None
        self.layer, self._outputs = layer(**arguments), outputs
        shape_lazy_parameters(self.layer, outputs if self.linear else inputs)
        self.runner = ModuleRunner(runtime, self.layer, is_normalized=is_evaluator)

    def forward(self, hop: Any, h: Features) -> Tensor:
        outputs = self.runner(hop, self.linear(h) if self.linear else h)
        if isinstance(outputs, Tensor) and outputs.ndim == 3:
            outputs = outputs.flatten(1)
        # A copy, since the stack adds to it in place, and the layer's gradient may need it.
        return checked_outputs(outputs, self.layer, h.shape[1], self._outputs).clone()
