"""Why a model from outside cannot be built or called as a study sets it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from dglmodels.errors import did_you_mean
from dglmodels.spec.config import Config, section
from dglmodels.spec.model_names import is_library_layer
from dglmodels.spec.own_models import LAYER_DEFAULTS, Call, LayerPlan, ModelFacts, Signature, module_sizes


def model_problems(name: str, params: Config, facts: ModelFacts, outputs: int) -> Iterator[str]:
    """`params` are the section `name`, and `outputs` is the width of the model's result."""
    model, args, constructor = params["model"], section(params, "args"), facts.constructor
    is_layer = params.get("stacked") or is_library_layer(model)
    if facts.is_kit:
        if bool(is_layer) != (facts.kind == "kit layer"):
            yield f"{model} is a {facts.kind}, so set {name}.stacked: {str(not is_layer).lower()}"
        shared = [] if is_layer else [key for key in ("width", "dropout") if key in constructor.names]
        yield from _argument_problems(name, params, constructor, dict.fromkeys([*constructor.names[:3], *shared]))
        return
    needs = facts.forward.required
    given = ("x", "edge_index", "edge_weight") if "edge_index" in needs[2:] else (*needs[:2], "edge_weight")
    if facts.forward.names[:1] == ["adj"]:
        yield f"{model}.forward takes a dense adjacency, and gets a DGLGraph or an edge_index"
    if unknown := [key for key in needs if key not in given]:
        yield f"{model}.forward needs {', '.join(unknown)}, and gets only the graph, the features and edge_weight"
    if facts.forward.call is Call.DGL_BLOCKS and not params.get("hops"):
        yield f"{model}.forward takes a list of blocks. Set {name}.hops to its length"
    if not is_layer:
        if sizes := module_sizes(constructor, args, 1, outputs):
            yield from _argument_problems(name, params, constructor, sizes)
        return
    if is_library_layer(model) and {"hidden_channels", "num_layers"} <= set(constructor.required):
        yield f"{model} is a whole model, and no layer. Write {':'.join(model.rsplit('.', 1))}"
        return
    try:
        plans = [LayerPlan.of(constructor, args, 1, width) for width in {params.get("width", outputs), outputs}]
    except ValueError as error:
        yield f"{model}: {error}"
        return
    filled = {**plans[0].arguments, **dict.fromkeys(filter(None, [plans[0].network]))}
    yield from _argument_problems(name, params, constructor, filled)


def _argument_problems(name: str, params: Config, constructor: Signature, filled: Mapping[str, Any]) -> Iterator[str]:
    """`filled` are the arguments that this project gives."""
    model, args = params["model"], section(params, "args")
    free = [key for key in constructor.names if key not in filled or key in LAYER_DEFAULTS]
    for key in args:
        if key in filled and key not in free:
            yield f"{name}.args.{key}: {model} gets this from the data or from `{name}`. Remove it"
        elif key not in free and not constructor.takes_any:
            hint = did_you_mean(key, free) or f" It takes {', '.join(free) or 'none'}"
            yield f"{name}.args.{key}: {model} has no such argument.{hint}"
    if missing := [f"{name}.args.{key}" for key in constructor.required if key not in filled and key not in args]:
        yield f"{model} needs {', '.join(missing)}"
