"""Methods by name, or from a user's file."""

from __future__ import annotations

import pkgutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from study import fingerprint
from study.errors import StudyError, did_you_mean
from study.interface.common import COMMON_PARAMS
from study.interface.method import Method
from study.interface.params import Param, is_code
from study.usercode import own_traceback

BUILT_IN = {
    "supervised": "supervised:METHOD",
    "proxy_purifier": "proxy_purifier:METHOD",
    "gdem": "gdem:METHOD",
    "random": "baselines:RANDOM",
    "herding": "baselines:HERDING",
    "kcenter": "baselines:KCENTER",
    "coarsening": "baselines:COARSENING",
    "gcond": "baselines:GCOND",
    "whole": "baselines:WHOLE",
}


@dataclass(frozen=True, eq=False)
class NamedMethod:
    name: str
    method: Method
    code: fingerprint.Code | None = None
    """Of the user's file that defines it."""

    @cached_property
    def params(self) -> dict[str, Param]:
        return {param.name: param for param in (*COMMON_PARAMS, *self.method.params)}

    def param(self, name: str) -> Param | None:
        return self.params.get(name) or self.params.get(f"{name.rpartition('.')[0]}.*")


def find_method(name: str, folder: Path) -> NamedMethod:
    if not is_code(name):
        plain = name.strip().lower().replace("-", "_")
        if plain not in BUILT_IN:
            raise StudyError(f"must be one of {', '.join(BUILT_IN)}, or FILE.py:NAME.{did_you_mean(name, BUILT_IN)}")
        return NamedMethod(plain, pkgutil.resolve_name(f"study.methods.{BUILT_IN[plain]}"))
    file, _, attribute = name.rpartition(":")
    code = fingerprint.of_user_file(folder / Path(file).expanduser())
    assert code.file
    try:
        method = code.file.get(attribute)
        for stage in getattr(method, "stages", ()):
            if ":" not in stage.function:
                code.file.get(stage.function)
    except Exception as error:
        raise StudyError(f"cannot be loaded.\n{own_traceback(error)}") from error
    if not isinstance(method, Method):
        raise StudyError(f"must name a study.Method, not a {type(method).__name__}.")
    return NamedMethod(name, method, code)
