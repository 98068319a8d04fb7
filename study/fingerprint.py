"""Fingerprints of code, read statically: syntax trees less docstrings, through the imports.

An edit to a model changes the fingerprint; an edit to a comment or to the layout does not.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from study.digest import digest

_ROOT = Path(__file__).parent.parent
_FOLLOWED = ("dglmodels", "study.methods", "study.worker.task", "study.worker.data")


@dataclass(frozen=True)
class Scan:
    fingerprint: str
    imports: list[tuple[int, str]]
    """Each with the number of its leading dots."""
    texts: set[str]
    """Its string constants."""


def of_modules(*modules: str) -> str:
    """Modules of this project."""
    return digest(sorted(of_each_file(modules)))


def of_each_file(modules: Iterable[str]) -> list[str]:
    """Of this project's modules, and of those that they import."""
    scans: dict[Path, Scan] = {}
    waiting = [path for module in modules for path in _project_files(module)]
    while waiting:
        path = waiting.pop()
        if path not in scans:
            scans[path] = scan(path.read_bytes())
            waiting += [file for _, module in scans[path].imports for file in _project_files(module)]
    return [found.fingerprint for found in scans.values()]


def _project_files(module: str) -> Iterator[Path]:
    path = _ROOT / f"{module.replace('.', '/')}.py"
    if module.startswith(_FOLLOWED) and path.is_file():
        yield path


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
