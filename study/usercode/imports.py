"""Where a user's file imports from, and the files that its import statements name. Nothing is run."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import find_spec
from pathlib import Path

from study import fingerprint
from study.errors import StudyError
from study.usercode.installed import is_installed
from study.usercode.snapshot import ImportPath


def import_path_of(file: Path, study_folder: Path) -> ImportPath:
    """The file's folder, its package's root, the study's folder, the working folder, and then Python's own path."""
    projects = [study_folder.resolve(), Path.cwd()]
    root = _package_root(file, projects)
    package = file.parent.relative_to(root).parts
    before = [file.parent, file.resolve().parent, root, *projects]
    if _would_hide_its_package(file, [root, *projects]):
        before = [folder for folder in before if folder != file.parent]
    return _around_installed(before, ".".join(package))


def import_path_from(study_folder: Path) -> ImportPath:
    """For a module that is given by its name."""
    return _around_installed([study_folder.resolve(), Path.cwd()], "")


def _around_installed(first: Sequence[Path], package: str) -> ImportPath:
    before, after = list(first), list[Path]()
    is_after_installed = False
    for entry in sys.path:
        if is_installed(entry):
            is_after_installed = True
        else:
            (after if is_after_installed else before).append(Path(entry).resolve())
    return ImportPath(before=list(dict.fromkeys(before)), after=list(dict.fromkeys(after)), package=package)


def _would_hide_its_package(file: Path, roots: Sequence[Path]) -> bool:
    """With its own folder first, `from models.layers import …` in models/models.py would find that very file."""
    packages = {file.relative_to(root).parts[0] for root in roots if root in file.parent.parents}
    hidden = {name for name in packages if (file.parent / f"{name}.py").is_file()}
    return any(hidden and (level or module.partition(".")[0] in hidden) for level, module in scan(file).imports)


def _package_root(file: Path, projects: Sequence[Path]) -> Path:
    """Above the folders with an __init__.py. A package without one shows only by its relative imports."""
    depths = [file.parents.index(folder) for folder in projects if folder in file.parents]
    within_project = file.parents[: min(depths, default=0)]
    depth = max((1 + i for i, folder in enumerate(within_project) if (folder / "__init__.py").is_file()), default=0)
    while depth < len(file.parents) - 1 and (file.parents[depth] / "__init__.py").is_file():
        depth += 1
    needed = max((level for level, _ in scan(file).imports), default=0)
    if needed > depth:
        depth = min((found for found in depths if found >= needed), default=needed)
    return file.parents[min(depth, len(file.parents) - 1)]


def scan(file: Path) -> fingerprint.Scan:
    try:
        return fingerprint.scan(file.read_bytes())
    except SyntaxError as error:
        raise StudyError(f"{file}:{error.lineno}: {error.msg}") from error


class ImportClosure:
    """It may hold too much, such as an import that never runs. What it misses, a worker discovers."""

    def __init__(self, import_path: ImportPath) -> None:
        self._import_path = import_path
        self.files: set[Path] = set()
        self.top_levels: dict[str, Path] = {}
        self.project_modules: set[str] = set()
        """Those of this project."""

    def add(self, files: Iterable[Path]) -> None:
        waiting = list(files)
        while waiting:
            file = waiting.pop()
            if file in self.files:
                continue
            self.files.add(file)
            for level, module in scan(file).imports if file.suffix == ".py" else ():
                if level:
                    waiting += _relative_files(file, level, module)
                else:
                    waiting += self.files_of(module)

    def files_of(self, module: str) -> list[Path]:
        """The user's files that importing it runs, the outermost package's first."""
        top, *rest = module.split(".")
        if top in ("study", "dglmodels"):
            self.project_modules.add(module)
            return []
        file, folders = self._top_level(top)
        found = [*filter(None, [file]), *_files_in(folders, rest)]
        if found:
            self.top_levels[top] = folders[0] if folders else found[0]
        return found

    def _top_level(self, name: str) -> tuple[Path | None, list[Path]]:
        file, folders = _find(name, self._import_path.before)
        if file and name not in sys.builtin_module_names and not is_installed(file):
            return file, folders
        # Python's own search also knows the finders of editable installs.
        with suppress(ImportError, ValueError):
            if spec := find_spec(name):
                locations = [Path(folder) for folder in spec.submodule_search_locations or ()]
                if spec.origin is None:
                    return None, [*folders, *(folder for folder in locations if not is_installed(folder))]
                is_users = spec.has_location and not is_installed(spec.origin)
                return (Path(spec.origin), locations) if is_users else (None, [])
        file, later = _find(name, self._import_path.after)
        return (file, later) if file else (None, [*folders, *later])


def _relative_files(file: Path, level: int, module: str) -> Iterator[Path]:
    packages = file.parents[:level]
    yield from filter(Path.is_file, (package / "__init__.py" for package in packages))
    above = packages[-1].parent
    while (above / "__init__.py").is_file():
        yield above / "__init__.py"
        above = above.parent
    yield from _files_in([packages[-1]], module.split("."))


def _files_in(folders: Sequence[Path], parts: Sequence[str]) -> Iterator[Path]:
    for part in parts:
        file, folders = _find(part, folders)
        if file:
            yield file


def _find(name: str, folders: Sequence[Path]) -> tuple[Path | None, list[Path]]:
    """As Python looks: a module's file, which a package without __init__.py lacks, and the folders of a package."""
    portions = []
    for folder in folders:
        if (folder / name / "__init__.py").is_file():
            return folder / name / "__init__.py", [folder / name]
        for suffix in (*EXTENSION_SUFFIXES, ".py"):
            if (folder / f"{name}{suffix}").is_file():
                return folder / f"{name}{suffix}", []
        if (folder / name).is_dir():
            portions.append(folder / name)
    return None, portions
