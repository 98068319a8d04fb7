"""Methods by name, or from a user's file."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from dglmodels.errors import did_you_mean
from dglmodels.methods.registry import METHODS, built_in_method
from dglmodels.spec.method import Method
from dglmodels.spec.model_names import is_code
from dglmodels.spec.params import Param
from study.errors import StudyError
from study.methods.common_params import COMMON_PARAMS
from study.usercode.callbacks import with_own_imports
from study.usercode.collect import collect_file
from study.usercode.installed import is_installed
from study.usercode.loading import attribute, running
from study.usercode.place import original, own_traceback
from study.usercode.snapshot import ImportPath, UserCode


@dataclass(frozen=True, eq=False)
class NamedMethod:
    name: str
    method: Method
    code: UserCode | None = None
    """Of the user's file that defines it."""
    import_path: ImportPath | None = None
    """As loading that file left it. The modules of its stages are found there."""

    @cached_property
    def params(self) -> dict[str, Param]:
        return {param.name: param for param in (*COMMON_PARAMS, *self.method.params)}

    @cached_property
    def module_choosers(self) -> dict[str, Callable[[Any], str]]:
        """For the parameters whose values choose a module of this project."""
        return {name: param.module for name, param in self.params.items() if param.module}

    def param(self, name: str) -> Param | None:
        return self.params.get(name) or self.params.get(f"{name.rpartition('.')[0]}.*")


def find_method(name: str, folder: Path) -> NamedMethod:
    if not is_code(name):
        plain = name.strip().lower().replace("-", "_")
        if plain not in METHODS:
            raise StudyError(f"must be one of {', '.join(METHODS)}, or FILE.py:NAME.{did_you_mean(name, METHODS)}")
        return NamedMethod(plain, built_in_method(plain))
    file, _, variable = name.rpartition(":")
    code = collect_file(folder / Path(file).expanduser(), folder)
    try:
        with running([code]):
            method = attribute(code, variable)
            for stage in getattr(method, "stages", ()):
                if ":" not in stage.function:
                    attribute(code, stage.function)
            folders = [original(Path(entry).resolve()) for entry in sys.path if not is_installed(entry)]
    except Exception as error:
        raise StudyError(f"cannot be loaded.\n{own_traceback(error)}") from error
    if not isinstance(method, Method):
        raise StudyError(f"must name a study.Method, not a {type(method).__name__}.")
    before = [folder for folder in folders if folder not in code.import_path.after]
    return NamedMethod(name, with_own_imports(method, code), code, replace(code.import_path, before=before))
