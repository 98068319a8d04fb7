"""The code that tasks run, and its fingerprints."""

from __future__ import annotations

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from dglmodels.spec.method import Stage
from study import fingerprint
from study.digest import digest
from study.errors import StudyError
from study.methods.lookup import NamedMethod
from study.usercode.collect import collect_module
from study.usercode.imports import scan
from study.usercode.snapshot import UserCode


@dataclass(frozen=True)
class StageCode:
    fingerprint: str
    user_code: UserCode | None
    """Where the function is the user's."""


class CodeReader:
    """Reads each piece once, so that a study sees one version of it."""

    def __init__(self) -> None:
        self._stages: dict[tuple[str, str], StageCode] = {}
        self._modules: dict[str, str] = {}

    def of_stage(self, method: NamedMethod, stage: Stage) -> StageCode:
        if (method.name, stage.name) not in self._stages:
            self._stages[method.name, stage.name] = _stage_code(method, stage)
        return self._stages[method.name, stage.name]

    def of_module(self, module: str) -> str:
        """The fingerprint of one of this project's."""
        if module not in self._modules:
            self._modules[module] = fingerprint.of_modules(module)
        return self._modules[module]


def _stage_code(method: NamedMethod, stage: Stage) -> StageCode:
    module = stage.function.rpartition(":")[0]
    if any(map(stage.uses, method.module_choosers)):  # the chosen backbone then joins the key by itself
        ours = fingerprint.of_modules(module, "study.worker.pack")
    else:
        ours = digest(sorted(fingerprint.with_every_backbone([module, "study.worker.pack"])))
    if method.import_path is None or module.startswith("dglmodels."):
        return StageCode(ours, None)
    theirs = collect_module(module, method.import_path) if module else method.code
    if theirs:
        return StageCode(digest(ours, theirs.fingerprint), theirs)
    try:
        spec = find_spec(module)
    except ImportError:
        spec = None
    if spec is None or spec.origin is None or not spec.origin.endswith(".py"):
        raise StudyError(f"a stage names the module {module}, which cannot be found")
    return StageCode(digest(ours, scan(Path(spec.origin)).fingerprint), None)
