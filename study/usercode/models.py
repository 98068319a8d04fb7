"""Finding a model from outside this project by its name."""

from __future__ import annotations

import pkgutil
import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from dglmodels.files import file_digest
from dglmodels.spec.model_names import is_code, is_library_layer
from study.digest import digest
from study.errors import StudyError
from study.usercode.collect import collect_file, collect_module
from study.usercode.imports import import_path_from
from study.usercode.loading import attribute
from study.usercode.saved_classes import saved_file
from study.usercode.snapshot import UserCode


@dataclass(frozen=True)
class OwnModel:
    name: str
    code: UserCode | None
    """None if it is installed."""
    fingerprint: str

    @property
    def codes(self) -> list[UserCode]:
        return [self.code] if self.code else []

    @property
    def home(self) -> str:
        """Its file or module."""
        return self.name.rpartition(":")[0]

    @property
    def identity(self) -> tuple[str, str]:
        """For keys. A user's class counts by content, wherever its file lies."""
        return self.name.rpartition(":")[2], self.fingerprint

    def load(self) -> Any:
        """Call it inside `running(codes)`."""
        return attribute(self.code, self.identity[0]) if self.code else pkgutil.resolve_name(self.name)


def find_model(name: str, folder: Path, beyond_imports: Sequence[Path] | None = None) -> OwnModel:
    """`folder` is the study's. `beyond_imports` is as in `collect_file`."""
    home, _, class_name = name.rpartition(":")
    if is_library_layer(name):
        _package_files(name)
        return OwnModel(name, None, "")
    if is_code(name):
        code = collect_file(folder / Path(home).expanduser(), folder, beyond_imports)
    elif (saved := saved_file(home)) and saved.is_file():
        code = collect_file(saved, folder, beyond_imports)
    elif saved:
        raise StudyError(f"{name} was passed from Python, and is not in this cache. Pass the class again")
    elif found := collect_module(home, import_path_from(folder), beyond_imports):
        code = found
    else:  # so that installing a changed package retrains
        return OwnModel(name, None, digest(home, [file_digest(file) for file in _package_files(home)]))
    if not re.search(rf"\b{class_name}\b|import \*".encode(), code.files[code.path].content or b""):
        raise StudyError(f"{name}: {code.path} defines no {class_name}")
    return OwnModel(name, code, code.fingerprint)


def _package_files(module: str) -> list[Path]:
    package = module.partition(".")[0]
    spec = find_spec(package)
    if spec is None and package == "torch_geometric":
        raise StudyError(f"{module} needs PyG: pip install torch_geometric")
    if spec is None or spec.origin is None:
        raise StudyError(f"there is no module {module} in the study's folder, in this one, or among those installed")
    origin = Path(spec.origin)
    return sorted(origin.parent.rglob("*.py")) if spec.submodule_search_locations else [origin]
