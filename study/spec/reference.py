"""Parameters as table rows, for `study params` and the docs."""

from __future__ import annotations

from collections.abc import Iterable

from dglmodels.spec.params import Param, Range
from study.spec.yaml_file import inline

PARAM_HEADER = ("Parameter", "Type", "Default", "Allowed", "Search range", "Meaning")


def param_rows(params: Iterable[Param]) -> list[list[str]]:
    return [
        [param.name, _type_name(param), inline(param.default), _allowed(param), _search_range(param), param.help]
        for param in params
    ]


def _type_name(param: Param) -> str:
    return {object: "any", str: "text"}.get(param.type, param.type.__name__)


def _allowed(param: Param) -> str:
    return f"{param.limits}, FILE.py:CLASS" if param.code else param.limits


def _search_range(param: Param) -> str:
    if isinstance(param.search, Range):
        return str(param.search)
    return inline(param.search) if param.search else ""
