"""Parameters: their types, limits and search ranges."""

from __future__ import annotations

import builtins
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from dglmodels.errors import did_you_mean
from dglmodels.spec.config import Config
from dglmodels.spec.model_names import is_own_model

LANGUAGE_MODEL, FILE = "language model", "file"


@dataclass(frozen=True)
class ModelSource:
    """A model's whole name on Hugging Face with its commit, or a folder."""

    name: str
    revision: str | None = None
    content: str = ""
    """A hash, by which a worker tells a changed folder from the one that it has loaded."""


@dataclass(frozen=True)
class Range:
    low: float
    high: float
    log: bool = False
    step: float | None = None

    def __str__(self) -> str:
        parts = [f"{self.low:g} to {self.high:g}"]
        if self.log:
            parts.append("log")
        if self.step:
            parts.append(f"step {self.step:g}")
        return ", ".join(parts)


@dataclass(frozen=True, eq=False)
class Param:
    """A parameter. A name that ends in `.*` stands for any key under it."""

    name: str
    type: builtins.type
    """int, float, bool, str, list (of numbers) or object (anything)."""
    default: Any
    help: str = ""
    _: KW_ONLY
    at_least: float | None = None
    above: float | None = None
    at_most: float | None = None
    below: float | None = None
    choices: Sequence[str] = ()
    code: bool = False
    """Whether it may also name a model from outside this project."""
    refers_to: str | None = None
    """`language model` or `file`: what its value names. That joins the key, and a stage gets a ModelSource or bytes."""
    search: Range | Sequence[Any] | None = None
    """What a search tries when the parameter is just named."""
    when: Callable[[Config], bool] | None = None
    """Whether it can act in a configuration."""
    indirect: bool = False
    """Whether it acts only through the method's defaults, and is read by no stage."""
    is_preset: bool = False
    """Whether each of its values has defaults that suit no other, so that a sweep of it does not hold them still."""
    per_member: bool = False
    """Whether the members of a pack may have different values. A stage allows that through its `varies`."""
    module: Callable[[Any], str] | None = None
    """Where a value chooses code of this project: the module that it makes a stage load, which then joins the key."""

    def check(self, value: Any) -> Any:
        """The value in its canonical type. A ValueError states the rule that it breaks."""
        if value is None:
            if self.default is None:
                return None
            raise ValueError("needs a value.")
        if self.type is object:
            try:
                return json.loads(json.dumps(value))
            except (TypeError, ValueError) as error:
                raise ValueError("must be a number, text, true, false, or a list or mapping of those.") from error
        if self.choices and not (self.code and is_own_model(value)):
            chosen = next((choice for choice in self.choices if choice.lower() == str(value).strip().lower()), None)
            if chosen is None:
                own = "; a layer such as dgl.nn.GATv2Conv; or FILE.py:CLASS or MODULE:CLASS" if self.code else ""
                raise ValueError(f"must be one of {', '.join(self.choices)}{own}.{did_you_mean(value, self.choices)}")
            return chosen
        if isinstance(value, bool) and self.type is not bool:
            raise ValueError("must not be true or false.")
        try:
            checked = self._adapter.validate_python(value)
        except ValidationError as error:
            rule = error.errors()[0]["msg"].replace("Input should", "must").partition(", unable")[0]
            if isinstance(value, str) and re.search(r"\d[,;]\s*\d", value):
                rule += ". Write decimals with a point, and lists as [0.1, 0.5]"
            elif isinstance(value, list) and self.type is not list:
                rule += ". To try several values, put the parameter under `grid`"
            raise ValueError(f"{rule}.") from None
        return checked + 0.0 if self.type is float else checked  # -0.0 is 0.0

    @property
    def limits(self) -> str:
        bounds = (("≥", self.at_least), (">", self.above), ("≤", self.at_most), ("<", self.below))
        return ", ".join(self.choices or [f"{sign} {bound:g}" for sign, bound in bounds if bound is not None])

    def json_schema(self) -> dict[str, Any]:
        if self.choices:
            forms: list[dict[str, Any]] = [{"enum": list(self.choices)}]
            if self.code:
                forms.append({"pattern": r":\w+$|^(dgl|torch_geometric)\.nn\."})
        else:
            forms = [{} if self.type is object else self._adapter.json_schema()]
        if self.default is None:
            forms.append({"type": "null"})
        return {"description": self.help, "anyOf": forms}

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        kind: Any = float if self.type is list else self.type
        if kind in (int, float):
            finite = False if kind is float else None
            bounds = Field(ge=self.at_least, gt=self.above, le=self.at_most, lt=self.below, allow_inf_nan=finite)
            kind = Annotated[kind, bounds]
        return TypeAdapter(list[kind] if self.type is list else kind)


def per_member_names(params: Iterable[Param]) -> list[str]:
    """The names of those that may differ within a pack, for a stage's `varies`."""
    return [param.name for param in params if param.per_member]


def with_defaults(params: Iterable[Param], defaults: Mapping[str, Any]) -> list[Param]:
    return [replace(param, default=defaults.get(param.name, param.default)) for param in params]
