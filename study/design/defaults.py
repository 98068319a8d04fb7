"""Defaults that depend on the data or on other values, and holding them still while a study varies those values."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from dglmodels.spec.config import Config
from dglmodels.spec.method import DataInfo, Default
from study.methods.lookup import NamedMethod
from study.spec.study import Study


def own_defaults(method: NamedMethod, given: Config, info: DataInfo) -> dict[str, Default]:
    return dict(method.method.defaults(given, info)) if method.method.defaults else {}


def implied_defaults(method: NamedMethod, study: Study) -> dict[str, Default]:
    return dict(method.method.implied({*study.base, *study.varied})) if method.method.implied else {}


def held_defaults(
    method: NamedMethod, given: Config, reference: Config, own: Mapping[str, Default], info: DataInfo
) -> dict[str, Default]:
    """The reference's defaults, where they differ from the configuration's `own`.

    A default that changed along an axis would pass for that axis's effect, so it is held at the reference's value. Two
    kinds are not held: those of another model, and derived ones.
    """
    with_own_model = {name: value for name, value in reference.items() if not _selects(method, name, reference, info)}
    with_own_model |= {name: value for name, value in given.items() if _selects(method, name, given, info)}
    theirs = own_defaults(method, with_own_model, info)
    held = {}
    for name in sorted(((own.keys() | theirs.keys()) & method.params.keys()) - given.keys()):
        plain = Default(method.params[name].default, "as in the reference")
        ours, references = own.get(name, plain), theirs.get(name, plain)
        if ours.value != references.value and not (ours.derived or references.derived):
            held[name] = references
    return held


def _selects(method: NamedMethod, name: str, given: Config, info: DataInfo) -> bool:
    """Whether choosing defaults is this parameter's purpose: it names the model, or is a preset."""
    param = method.param(name)
    if param is None or param.code or param.is_preset or name.rpartition(".")[2] == "model":
        return True
    without = {other: value for other, value in given.items() if other != name}
    return param.indirect and _derived(method, given, info) == _derived(method, without, info)


def _derived(method: NamedMethod, given: Config, info: DataInfo) -> dict[str, Any]:
    return {name: default.value for name, default in own_defaults(method, given, info).items() if default.derived}
