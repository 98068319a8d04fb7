"""What a backbone declares, and the parameters that several of them share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dglmodels.backbones.cost import Workload
from dglmodels.spec.config import Config
from dglmodels.spec.method import DataInfo
from dglmodels.spec.params import Param, Range
from dglmodels.spec.usual_params import dropout, learning_rate, weight_decay


@dataclass(frozen=True, kw_only=True)
class BackboneSpec:
    """Parameters are named without their section, which is `backbone` or `evaluate`.

    Every backbone also has `width` and `dropout`, and is trained with `lr`, `weight_decay` and `epochs`. As an
    evaluator it has the first two only if it declares `layers`.
    """

    params: Sequence[Param]
    workload: Callable[[Config], Workload]
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Its paper's settings, where they differ from the defaults that all backbones share."""
    defaults_by_size: Callable[[DataInfo], Mapping[str, Any]] | None = None
    """Those that a large graph needs instead."""
    problems: Callable[[str, Config, DataInfo], Iterable[str]] | None = None
    """Why a configuration is impossible. The first argument is the section's name."""
    takes_dense_adjacency: bool = False
    """Whether it only calls `smooth`, and so can be trained on a condensed graph."""
    can_sample: bool = False
    """Whether it can be trained on sampled neighbours."""
    attends_to_all_nodes: bool = False
    has_own_loss: bool = False
    """Such a loss needs one class for each node, and a graph with one direction."""


LAYERS = Param("layers", int, 2, "Layers", at_least=1, search=Range(1, 4))
ORDER = Param("order", int, 2, "Hops of the filter, or ChebNet's terms", at_least=1, at_most=20, search=Range(2, 10))
HEADS = Param("heads", int, 4, "Attention heads", at_least=1, search=[1, 2, 4, 8])
SWITCHES = [
    Param("residual", bool, False, "Add a learnt linear map of each layer's input to its output"),
    Param("norm", str, "none", "Normalise each layer's output", choices=("none", "layer", "batch")),
    Param("input_linear", bool, False, "Start with a linear map of the features"),
    dropout("input_dropout", None, "The features' dropout. Default: `dropout`, or 0 for regression or few columns"),
    Param("jumping_knowledge", bool, False, "The classifier reads the sum of all layers"),
]
"""Of the backbones that stack layers. They are offered where a classifier follows, and so not to an evaluator."""
FILTER_TRAINING = [
    learning_rate("filter_lr", 1e-2, "Learning rate of the filter's coefficients"),
    weight_decay("filter_weight_decay", 0.0, "Their weight decay"),
]


def heads_problems(section: str, params: Config, info: DataInfo) -> Iterator[str]:
    if params["width"] % params["heads"]:
        yield f"{section}.width = {params['width']} must be a multiple of {section}.heads = {params['heads']}"
