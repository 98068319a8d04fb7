"""A choice of backbones as one section of a method's parameters, such as `backbone` or `evaluate`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from dglmodels.backbones import model_module
from dglmodels.backbones.cost import Workload
from dglmodels.backbones.custom.spec import LIBRARY_LAYER, OWN_LAYER, OWN_MODULE, WITH_A_HEAD
from dglmodels.backbones.spec import LAYERS, SWITCHES, BackboneSpec
from dglmodels.metrics import CLASSIFICATION
from dglmodels.spec import usual_params
from dglmodels.spec.config import Config, section
from dglmodels.spec.method import DataInfo, Default
from dglmodels.spec.model_names import is_library_layer, is_own_model
from dglmodels.spec.params import Param

WIDTH = 256
DEFAULT_MODEL = "gcn"


@dataclass(frozen=True)
class BackboneSection:
    name: str
    backbones: Mapping[str, BackboneSpec]
    has_head: bool
    """Whether a classifier follows the backbone. It uses the width and the dropout, even if the backbone does not."""

    def params(self, *, dropout: float, lr: float, weight_decay: float, epochs: int) -> list[Param]:
        """The arguments are the defaults of the training."""
        model = Param(
            "model", str, DEFAULT_MODEL, "The architecture", choices=list(self.backbones), code=True, module=_module
        )
        width = Param("width", int, WIDTH, "Hidden width", at_least=1, search=[64, 128, 256, 512])
        params = [
            model,
            replace(width, when=None if self.has_head else self._has_hidden_layer),
            usual_params.dropout("dropout", dropout, when=None if self.has_head else self._has(LAYERS)),
            usual_params.learning_rate("lr", lr),
            usual_params.weight_decay("weight_decay", weight_decay),
            usual_params.epochs("epochs", epochs),
            *(replace(param, when=self._has(param)) for param in self._declared_params),
        ]
        return [replace(param, name=f"{self.name}.{param.name}") for param in params]

    def spec(self, config: Config) -> BackboneSpec:
        model = config[f"{self.name}.model"]
        if not is_own_model(model):
            return self.backbones[model]
        if is_library_layer(model):
            return LIBRARY_LAYER
        return OWN_LAYER if config.get(f"{self.name}.stacked") else OWN_MODULE

    def defaults(self, given: Config, info: DataInfo) -> dict[str, Default]:
        model = given.get(f"{self.name}.model", DEFAULT_MODEL)
        spec, merged = self.backbones.get(model, OWN_MODULE), {param.name: param for param in self._declared_params}
        own = {
            param.name: param.default for param in spec.params if param.default != merged.get(param.name, param).default
        }
        own |= spec.defaults
        found = {name: Default(value, f"the {model} paper") for name, value in own.items()}
        if spec.defaults_by_size:
            found |= {name: Default(value, "the graph's size") for name, value in spec.defaults_by_size(info).items()}
        return {f"{self.name}.{name}": default for name, default in found.items()}

    def problems(self, config: Config, info: DataInfo) -> Iterator[str]:
        spec, params = self.spec(config), section(config, self.name)
        for param in spec.params:
            if param.name in params and param not in self._declared_params:
                try:
                    param.check(params[param.name])
                except ValueError as error:
                    yield f"{self.name}.{param.name} = {params[param.name]}: for {params['model']} it {error}"
        if spec.problems:
            yield from spec.problems(self.name, params, info)
        if spec.attends_to_all_nodes and config["data.setting"] == "inductive":
            yield f"{params['model']} attends over all nodes, so it cannot be trained inductively"
        if params.get("norm") == "batch" and config["data.setting"] == "inductive":
            yield f"{self.name}.norm = batch takes statistics over all nodes, so inductive training needs `layer`"
        if spec.has_own_loss and info.learning_task != CLASSIFICATION:
            yield f"{params['model']} needs one class for each node, and the task is {info.learning_task}"
        if spec.has_own_loss and config["data.direction"] == "both":
            yield f"{params['model']} cannot keep both directions apart: set data.direction to in, out or undirected"

    def workload(self, config: Config) -> Workload:
        params = section(config, self.name)
        workload = self.spec(config).workload(params)
        products = workload.products * (2 if config["data.direction"] == "both" else 1)
        if params.get("residual"):
            products += 1
        whole_graph = workload.whole_graph or params.get("norm") == "batch"
        return replace(workload, products=products, whole_graph=whole_graph)

    @cached_property
    def _declared_params(self) -> list[Param]:
        by_name = defaultdict(list)
        for spec in (*self.backbones.values(), OWN_MODULE):
            for param in spec.params:
                if self.has_head or param not in (*SWITCHES, *WITH_A_HEAD):
                    by_name[param.name].append(param)
        return [_merged(list(dict.fromkeys(params))) for params in by_name.values()]

    def _has(self, param: Param) -> Callable[[Config], bool]:
        return lambda config: any(own.name == param.name for own in self.spec(config).params)

    def _has_hidden_layer(self, config: Config) -> bool:
        return self._has(LAYERS)(config) and config[f"{self.name}.layers"] > 1


def _module(model: str) -> str:
    return model_module("custom" if is_own_model(model) else model)


def _merged(params: Sequence[Param]) -> Param:
    """Where backbones use one name in their own ways, it has no limits or range here. `problems` checks each one's."""
    first, *others = params
    if not others:
        return first
    if any(other.type is not first.type for other in others):
        raise ValueError(f"two backbones give the parameter {first.name!r} different types")
    about = "; ".join(param.help for param in params)
    return Param(first.name, first.type, first.default, about, per_member=all(param.per_member for param in params))
