"""Running a user's code with modules of its own, so that two projects' `lib` or `utils` never meet."""

from __future__ import annotations

import importlib
import inspect
import os
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import chdir, contextmanager, nullcontext
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from study.usercode import place
from study.usercode.installed import is_installed
from study.usercode.snapshot import Access, UserCode
from study.usercode.watching import Watch


@dataclass
class _Scope:
    """The state of Python's import system for one code, or for the codes of one stage together."""

    codes: Sequence[UserCode]
    copied: Sequence[UserCode]
    """Those that run from a copy."""
    path: list[str]
    working_folder: Path
    watch: Watch | None
    modules: dict[str, ModuleType] = field(default_factory=dict)
    entries: dict[str, ModuleType] = field(default_factory=dict)
    """Each code's own module, by its version."""
    ambiguous: Collection[str] = ()
    """Top-level names that mean different modules to the codes."""

    @contextmanager
    def entered(self) -> Iterator[None]:
        outer_path = sys.path[:]
        outer_modules = _take_out([name for code in self.codes for name in code.top_levels])
        sys.modules.update(self.modules)
        sys.path[:] = self.path
        sys.meta_path.insert(0, self)
        try:
            with chdir(self.working_folder), self.watch.watching(bool(self.copied)) if self.watch else nullcontext():
                try:
                    yield
                finally:
                    self._put_away()
        finally:
            sys.meta_path.remove(self)
            sys.path[:] = outer_path
            sys.modules.update(outer_modules)

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name in self.ambiguous:
            files = " and ".join(str(code.path) for code in self.codes)
            raise ImportError(f"{files} each have their own `{name}`. Rename one, or import it at the top of the file")
        if path is not None or name in sys.builtin_module_names or not self.copied:
            return None
        # The code may have put folders on the path by their full names, and those too are in the copy.
        folders = [Path(folder).absolute() for folder in sys.path]
        for code in self.copied:
            redirected = [f if is_installed(f) or place.is_in_a_copy(f) else place.in_copy(f, code) for f in folders]
            if redirected != folders and (spec := PathFinder.find_spec(name, list(map(str, redirected)))):
                return spec if spec.origin and not is_installed(spec.origin) else None
        return None

    def _put_away(self) -> None:
        modules = _take_out(())
        for name in modules.keys() - self.modules.keys():
            if self.watch and (file := vars(modules[name]).get("__file__")):
                self.watch.imported(file)
        self.modules, self.path = modules, sys.path[:]


_scopes: dict[tuple[bool, tuple[tuple[str, bool], ...]], _Scope] = {}
_watches: dict[tuple[str, ...], list[Watch]] = {}
_entered: list[_Scope] = []
_installed_modules: dict[str, object] = {}


@contextmanager
def running(codes: Collection[UserCode], watched: bool = False) -> Iterator[None]:
    """Load the codes, and within the block let them import and open files as they would in a process of their own."""
    if not codes:
        yield
        return
    scope = _scope_of(list({code.version: code for code in codes}.values()), watched)
    _entered.append(scope)
    try:
        with scope.entered():
            yield
    finally:
        _entered.pop()


def attribute(code: UserCode, name: str) -> Any:
    """Of a code that is running."""
    module = _entered[-1].entries[code.version]
    if not hasattr(module, name):
        raise AttributeError(f"{code.path} defines no {name}")
    return getattr(module, name)


def accesses(codes: Collection[UserCode]) -> dict[Path, Access]:
    """What watched codes have done that their snapshots do not foresee."""
    return {path: access for watch in _watches_of(codes) for path, access in watch.news().items()}


def has_read_untracked(codes: Collection[UserCode]) -> bool:
    return any(watch.has_read_untracked() for watch in _watches_of(codes))


def _watches_of(codes: Collection[UserCode]) -> list[Watch]:
    """Also those of loading each code alone, even where that failed."""
    versions = {code.version for code in codes}
    return [watch for key, group in _watches.items() if versions.issuperset(key) for watch in group]


def _scope_of(codes: Sequence[UserCode], watched: bool) -> _Scope:
    in_place = {code.version: code.is_in_place() for code in codes}
    key = watched, tuple(in_place.items())
    if key not in _scopes:
        watch = Watch(codes) if watched else None
        if watch:
            _watches.setdefault(tuple(code.version for code in codes), []).append(watch)
        if len(codes) == 1:
            _scopes[key] = _loaded(codes[0], in_place[codes[0].version], watch)
        else:
            _scopes[key] = _joined([_scope_of([code], watched) for code in codes], watch)
    return _scopes[key]


def _loaded(code: UserCode, is_in_place: bool, watch: Watch | None) -> _Scope:
    importlib.import_module("dglmodels")  # so that the user's `import dgl` works
    if is_in_place:
        place.forget_bytecode(code)
    else:
        place.make_copy(code)

    def here(path: Path) -> Path:
        return path if is_in_place else place.in_copy(path, code)

    before, after = ([str(here(f)) for f in folders] for folders in (code.import_path.before, code.import_path.after))
    path = [*before, *filter(is_installed, sys.path), *after]
    scope = _Scope([code], [] if is_in_place else [code], path, here(code.working_folder), watch)
    importlib.invalidate_caches()
    with scope.entered():
        module = importlib.import_module(code.module) if code.module else _executed(code, here(code.path))
    scope.entries[code.version] = module
    return scope


def _executed(code: UserCode, file: Path) -> ModuleType:
    """As a script, but with its package known, so that relative imports work."""
    name = f"_user_{code.version}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__, module.__package__ = str(file), code.import_path.package
    exec(compile(code.files[code.path].content or b"", file, "exec", dont_inherit=True), vars(module))
    return module


def _joined(scopes: Sequence[_Scope], watch: Watch | None) -> _Scope:
    places: dict[str, set[Path]] = {}
    for scope in scopes:
        loaded = {name: _location(module) for name, module in scope.modules.items() if "." not in name}
        for name, location in (loaded | dict(scope.codes[0].top_levels)).items():
            places.setdefault(name, set()).add(location)
    ambiguous = {name for name, found in places.items() if len(found) > 1}
    modules = {name: module for scope in scopes for name, module in scope.modules.items()}
    return _Scope(
        codes=[code for scope in scopes for code in scope.codes],
        copied=[code for scope in scopes for code in scope.copied],
        path=list(dict.fromkeys(folder for scope in scopes for folder in scope.path)),
        working_folder=scopes[0].working_folder,
        watch=watch,
        modules={name: module for name, module in modules.items() if name.partition(".")[0] not in ambiguous},
        entries={version: module for scope in scopes for version, module in scope.entries.items()},
        ambiguous=ambiguous,
    )


def _location(module: ModuleType) -> Path:
    """A package's folder, or a module's file."""
    return place.original(Path(next(iter(vars(module).get("__path__") or [vars(module)["__file__"]]))))


def _take_out(shadowed: Collection[str]) -> dict[str, ModuleType]:
    """Remove users' modules from `sys.modules`, and all those under the `shadowed` names."""
    names = []
    for name, module in list(sys.modules.items()):
        if _installed_modules.get(name, name) is module:
            continue
        if _is_users(name, module):
            names.append(name)
        else:
            _installed_modules[name] = module
    for top in (name for name in shadowed if name in sys.modules and name not in names):
        names += [name for name in sys.modules if f"{name}.".startswith(f"{top}.")]
    return {name: sys.modules.pop(name) for name in dict.fromkeys(names)}


def _is_users(name: str, module: object) -> bool:
    spec = inspect.getattr_static(module, "__spec__", None)  # a lazy module would load on being asked
    if name == "__main__" or not isinstance(spec, ModuleSpec):
        return name.startswith("_user_")
    if spec.has_location:
        return not is_installed(str(spec.origin))
    folders = list(spec.submodule_search_locations or ()) if spec.origin is None else []
    return bool(folders) and all(os.path.isabs(folder) and not is_installed(folder) for folder in folders)  # noqa: PTH117
