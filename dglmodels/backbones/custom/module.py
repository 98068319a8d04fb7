"""A whole model of DGL or PyG, as it is."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from dglmodels.adapters.runner import ModuleRunner, shape_lazy_parameters
from dglmodels.backbones.custom.ordinary import OrdinaryBackbone, checked_outputs
from dglmodels.nn.features import Features
from dglmodels.nn.runtime import Runtime
from dglmodels.spec.config import Config
from dglmodels.spec.own_models import Call, Signature, module_sizes

_USUAL_HOPS = 2


class OwnModule(OrdinaryBackbone):
    def __init__(
        self,
        runtime: Runtime,
        inputs: int,
        outputs: int,
        model: Any,
        args: Config,
        hops: int | None,
        is_evaluator: bool,
    ) -> None:
        super().__init__(runtime, hops=None)
        runtime.members.seed_globally("weights")
        constructor = Signature.of_class(model) if isinstance(model, type) else None
        sizes = module_sizes(constructor, args, inputs, outputs) if constructor else {}
        is_by_name = constructor and sizes and list(sizes) != constructor.names[:2]
        self.module = model(**sizes, **args) if is_by_name else model(inputs, outputs, **args)
        self.sampled_hops, self._outputs = hops or _USUAL_HOPS, outputs
        forward = Signature.of(type(self.module).forward)
        # PyG's layers normalise the weights that they are given, and DGL's do not.
        wants_normalized = "edge_weight" in forward.names and forward.call in (Call.DGL, Call.DGL_BLOCKS)
        shape_lazy_parameters(self.module, inputs, hops)
        self.runner = ModuleRunner(runtime, self.module, is_evaluator or wants_normalized, hops)
        self._returns_log_probabilities: bool | None = None
        self.get_ready()

    def encode(self, graph: Any, x: Features) -> Tensor:
        (hop,) = graph.blocks(1)
        outputs = checked_outputs(self.runner(hop, x), self.module, x.shape[1], self._outputs)
        if self._returns_log_probabilities is None:
            totals = outputs.detach().logsumexp(2)
            self._returns_log_probabilities = self._outputs > 1 and bool(totals.abs().max() < 1e-4)
        # All are negative, so the head's ReLU would leave nothing. Centring gives back the logits.
        return outputs - outputs.mean(2, keepdim=True) if self._returns_log_probabilities else outputs
