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
from study.errors import StudyError
from study.usercode import UserFile

_ROOT = Path(__file__).parent.parent
_FOLLOWED = ("dglmodels", "study.methods", "study.worker.task", "study.worker.data")


@dataclass(frozen=True)
class Code:
    fingerprint: str
    file: UserFile | None = None


def of_modules(*modules: str) -> Code:
    """Modules of this project."""
    files = _closure([path for module in modules for path in _project_files(module)], None)
    return Code(digest(sorted(_scan(text)[0] for text in files.values())))


def of_user_file(path: Path) -> Code:
    if not path.is_file():
        raise StudyError(f"there is no file {path}")
    try:
        files = _closure([path], path.parent)
    except SyntaxError as error:
        raise StudyError(f"{error.filename}:{error.lineno}: {error.msg}") from error
    theirs = {file: text for file, text in files.items() if not _in_project(file)}
    sources = {file.relative_to(path.parent).as_posix(): text for file, text in theirs.items()}
    named = {name: _scan(text)[0] for name, text in sources.items() if name != path.name}
    return Code(digest(sorted(_scan(text)[0] for text in files.values()), named), UserFile(path, sources))


def _in_project(path: Path) -> bool:
    return any(path.is_relative_to(_ROOT / package) for package in ("study", "dglmodels"))


def _closure(start: Iterable[Path], user_folder: Path | None) -> dict[Path, bytes]:
    files: dict[Path, bytes] = {}
    waiting = list(start)
    while waiting:
        path = waiting.pop()
        if path in files:
            continue
        files[path] = path.read_bytes()
        try:
            imports = _scan(files[path])[1]
        except SyntaxError as error:
            error.filename = str(path)
            raise
        for level, module in imports:
            if level:
                waiting += _files_in(path.parents[level - 1], module) if path.parent != user_folder else ()
            elif module.partition(".")[0] in ("study", "dglmodels"):
                waiting += _project_files(module)
            elif user_folder and not _in_project(path):
                waiting += _files_in(user_folder, module)
    return files


def _project_files(module: str) -> Iterator[Path]:
    path = _ROOT / f"{module.replace('.', '/')}.py"
    if module.startswith(_FOLLOWED) and path.is_file():
        yield path


def _files_in(folder: Path, module: str) -> Iterator[Path]:
    """The files that importing `module` from `folder` runs."""
    for part in module.split("."):
        folder /= part
        yield from (path for path in (folder.with_name(f"{folder.name}.py"), folder / "__init__.py") if path.is_file())


@lru_cache(maxsize=512)
def _scan(source: bytes) -> tuple[str, list[tuple[int, str]]]:
    imports: list[tuple[int, str]] = []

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
        # Empty fields are left out, since Python versions differ in which exist.
        return [type(node).__name__, {k: shape(v) for k, v in ast.iter_fields(node) if v is not None and v != []}]

    return digest(shape(ast.parse(source))), imports


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
