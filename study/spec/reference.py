"""Parameters as table rows, for `study params` and the docs."""

from __future__ import annotations

from collections.abc import Iterable

from study.interface.params import Param, Range
from study.spec.yaml_file import inline

PARAM_HEADER = ("Parameter", "Type", "Default", "Allowed", "Search range", "Meaning")


def param_rows(params: Iterable[Param]) -> list[list[str]]:
    return [
        [
            param.name,
            {"object": "any", "str": "text"}.get(param.type.__name__, param.type.__name__),
            inline(param.default),
            param.limits + ", FILE.py:CLASS" * param.code,
            str(param.search) if isinstance(param.search, Range) else inline(param.search) if param.search else "",
            param.help,
        ]
        for param in params
    ]
