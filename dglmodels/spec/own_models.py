"""How an ordinary module or layer is built and called, as its signatures tell. Nothing here imports torch."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from dglmodels.spec.config import Config

_LIBRARIES = ("dgl.", "torch_geometric.")
_INPUTS = re.compile(r"(in|input)_(feats?|features|channels|size|dim|d)")
_OUTPUTS = re.compile(r"(n_?|num_)?(out(put)?s?(_\w+)?|class(es)?)")
_ONE_WIDTH = ("channels", "d", "out_channels")
_NETWORKS = ("apply_func", "nn")
_HEADS = ("num_heads", "heads")
LAYER_DEFAULTS = {"num_heads": 1, "aggregator_type": "mean", "n_etypes": 1}
"""For arguments that DGL's layers require."""


class Call(Enum):
    """What `forward` takes."""

    DGL = auto()
    """graph, features"""
    DGL_BLOCKS = auto()
    """blocks, features"""
    PYG = auto()
    """x, edge_index"""
    PYG_DATA = auto()
    """data"""


@dataclass(frozen=True)
class Signature:
    """Of a constructor, or of `forward`."""

    names: list[str]
    required: list[str]
    takes_any: bool
    defaults: dict[str, Any]
    """Those that are plain numbers or flags."""

    @staticmethod
    def of(function: Callable[..., Any]) -> Signature:
        """`function` takes `self` first."""
        parameters = list(inspect.signature(function).parameters.values())[1:]
        named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        return Signature(
            [each.name for each in named],
            [each.name for each in named if each.default is each.empty],
            any(each.kind is each.VAR_KEYWORD for each in parameters),
            {each.name: each.default for each in named if isinstance(each.default, int | float)},
        )

    @staticmethod
    def of_class(model: Any) -> Signature:
        """PyG's layers pass further keywords on to their base class, so its arguments count too."""
        found = Signature.of(model.__init__)
        bases = [base for base in model.__mro__[1:] if "__init__" in vars(base)]
        passes_on = found.takes_any and model.__module__.startswith("torch_geometric.nn.conv")
        if not (passes_on and bases[0].__module__.startswith(_LIBRARIES)):
            return found
        inherited = Signature.of_class(bases[0])
        names = list(dict.fromkeys([*found.names, *inherited.names]))
        return Signature(names, found.required, inherited.takes_any, found.defaults)

    @property
    def call(self) -> Call:
        first, second = [*self.names, "", ""][:2]
        if (
            second.endswith("edge_index")
            or second.startswith("edge_ind")
            or (first == "x" and second in ("adj_t", "edges"))
        ):
            return Call.PYG
        if first in ("blocks", "mfgs"):
            return Call.DGL_BLOCKS
        return Call.PYG_DATA if first in ("data", "batch") and len(self.required) == 1 else Call.DGL


@dataclass(frozen=True)
class ModelFacts:
    kind: str
    """`ordinary`, `kit backbone` or `kit layer`."""
    constructor: Signature
    forward: Signature

    @property
    def is_kit(self) -> bool:
        return self.kind != "ordinary"


def module_sizes(constructor: Signature, args: Config, inputs: int, outputs: int) -> dict[str, int]:
    """The first two arguments are the sizes, unless a later one names the outputs, as after a hidden width."""
    if len(constructor.names) < 2:
        return {}
    first, second = constructor.names[:2]
    for name in constructor.names[1:]:
        if _OUTPUTS.fullmatch(name) and name not in args and (name in constructor.required or second in args):
            return {first: inputs, name: outputs}
    return {first: inputs, second: outputs}


@dataclass(frozen=True)
class LayerPlan:
    """How a layer is built between two widths."""

    arguments: dict[str, Any]
    network: str | None
    """The argument that takes a perceptron between the widths, as GIN's does."""
    needs_linear: bool
    """Whether the layer keeps its input's width, so that a linear map must come first."""

    @staticmethod
    def of(constructor: Signature, args: Config, inputs: int, outputs: int) -> LayerPlan:
        names = constructor.names
        arguments = {name: value for name, value in LAYER_DEFAULTS.items() if name in constructor.required}
        settings = constructor.defaults | arguments | dict(args)
        heads = next((settings[name] for name in _HEADS if name in settings), 1) if settings.get("concat", True) else 1
        if names and names[0] in _NETWORKS:
            return LayerPlan(arguments, names[0], needs_linear=False)
        if not names or names[0] in _ONE_WIDTH:
            return LayerPlan(arguments | dict.fromkeys(names[:1], outputs), None, needs_linear=True)
        if "n_steps" in names:  # a recurrent layer, whose inputs are its first state
            return LayerPlan(arguments | dict.fromkeys(names[:2], outputs), None, needs_linear=True)
        if not any(_INPUTS.fullmatch(name) or _OUTPUTS.fullmatch(name) for name in names[:2]):
            return LayerPlan(arguments, None, needs_linear=True)
        if not isinstance(heads, int) or heads < 1 or outputs % heads:
            raise ValueError(f"its {outputs} outputs cannot be shared among {heads} heads")
        return LayerPlan(
            arguments | module_sizes(constructor, args, inputs, outputs // heads), None, needs_linear=False
        )
