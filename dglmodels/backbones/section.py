"""A choice of backbones as one section of a method's parameters, such as `backbone` or `evaluate`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from dglmodels.backbones import model_module
from dglmodels.backbones.cost import Workload
from dglmodels.backbones.custom.spec import SPEC as CUSTOM
from dglmodels.backbones.spec import LAYERS, BackboneSpec
from dglmodels.spec import usual_params
from dglmodels.spec.config import Config, section
from dglmodels.spec.method import DataInfo, Default
from dglmodels.spec.params import Param, is_code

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
            *(replace(param, when=self._has(param)) for param in self._declared_params()),
        ]
        return [replace(param, name=f"{self.name}.{param.name}") for param in params]

    def spec(self, config: Config) -> BackboneSpec:
        model = config[f"{self.name}.model"]
        return CUSTOM if is_code(model) else self.backbones[model]

    def defaults(self, given: Config, info: DataInfo) -> dict[str, Default]:
        model = given.get(f"{self.name}.model", DEFAULT_MODEL)
        own = self.backbones.get(model, CUSTOM).defaults
        return {f"{self.name}.{name}": Default(value, f"the {model} paper") for name, value in own.items()}

    def problems(self, config: Config, info: DataInfo) -> Iterator[str]:
        spec, params = self.spec(config), section(config, self.name)
        if spec.problems:
            yield from spec.problems(self.name, params, info)
        if spec.attends_to_all_nodes and config["data.setting"] == "inductive":
            yield f"{params['model']} attends over all nodes, so it cannot be trained inductively"

    def workload(self, config: Config) -> Workload:
        return self.spec(config).workload(section(config, self.name))

    def _declared_params(self) -> list[Param]:
        by_name: dict[str, Param] = {}
        for spec in (*self.backbones.values(), CUSTOM):
            for param in spec.params:
                if by_name.setdefault(param.name, param) is not param:
                    raise ValueError(f"two backbones declare {param.name!r}. Share one Param, and differ by `defaults`")
        return list(by_name.values())

    def _has(self, param: Param) -> Callable[[Config], bool]:
        return lambda config: param in self.spec(config).params

    def _has_hidden_layer(self, config: Config) -> bool:
        return LAYERS in self.spec(config).params and config[f"{self.name}.layers"] > 1


def _module(model: str) -> str:
    return model_module("custom" if is_code(model) else model)
