"""Fingerprints of code, read statically: syntax trees less docstrings, through the imports.

An edit to a model changes the fingerprint; an edit to a comment or to the layout does not.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from dglmodels.backbones import model_module
from study.digest import digest

_ROOT = Path(__file__).parent.parent
_FOLLOWED = ("dglmodels.", "study.worker.pack.", "study.worker.data.")
"""The modules that can change a stage's result. The rest of `study` only carries tasks and results about."""
_BACKBONE_BUILDER = "dglmodels/backbones/build.py"


@dataclass(frozen=True)
class Scan:
    fingerprint: str
    imports: list[tuple[int, str]]
    """Pairs of a relative import's level, or 0, and the module's name."""
    texts: set[str]
    """Its string constants."""


def of_modules(*modules: str) -> str:
    """Of these modules of this project, and of all that their import statements reach."""
    return digest(sorted(found.fingerprint for found in scans_of(modules).values()))


def with_every_backbone(modules: Iterable[str]) -> list[str]:
    """Each file's fingerprint. If the code can build a backbone by name, all of them count: any may be the one."""
    scans = scans_of(modules)
    if _ROOT / _BACKBONE_BUILDER in scans:
        folders = (path.parent.name for path in _ROOT.glob("dglmodels/backbones/*/model.py"))
        scans |= scans_of(map(model_module, folders))
    return [found.fingerprint for found in scans.values()]


def scans_of(modules: Iterable[str]) -> dict[Path, Scan]:
    scans: dict[Path, Scan] = {}
    waiting = [path for module in modules for path in _project_files(module)]
    while waiting:
        path = waiting.pop()
        if path not in scans:
            scans[path] = scan(path.read_bytes())
            waiting += [file for _, module in scans[path].imports for file in _project_files(module)]
    return scans


@cache
def _project_files(module: str) -> list[Path]:
    """The module's file, and in dglmodels those of its packages, which importing it runs too."""
    if not f"{module}.".startswith(_FOLLOWED) or "." not in module:
        return []
    path = Path(*module.split("."))
    packages = [path, *path.parents[:-1]] if module.startswith("dglmodels.") else []
    files = [_ROOT / path.with_suffix(".py"), *(_ROOT / package / "__init__.py" for package in packages)]
    return [file for file in files if file.is_file()]


@lru_cache(maxsize=2048)
def scan(source: bytes) -> Scan:
    imports: list[tuple[int, str]] = []
    texts: set[str] = set()

    def shape(node: object) -> object:
        if isinstance(node, list):
            return [shape(item) for item in node if not _is_docstring(item)]
        if not isinstance(node, ast.AST):
            return repr(node)
        if isinstance(node, ast.Import):
            imports.extend((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = [node.module, *(".".join(filter(None, [node.module, alias.name])) for alias in node.names)]
            imports.extend((node.level, name) for name in names if name)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            texts.add(node.value)
        # Empty fields are left out, since Python versions differ in which exist.
        return [type(node).__name__, {k: shape(v) for k, v in ast.iter_fields(node) if v is not None and v != []}]

    return Scan(digest(shape(ast.parse(source))), imports, texts)


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
