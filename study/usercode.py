"""Users' own Python files: loading them afresh after each edit, here or on another node."""

from __future__ import annotations

import hashlib
import importlib
import importlib.util
import sys
import tempfile
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

_loaded: dict[tuple[Path, str], ModuleType] = {}
_copies: list[tuple[tempfile.TemporaryDirectory[str], Path]] = []


@dataclass(frozen=True)
class UserFile:
    """A file with the modules that it imports from beside it, as they were when the study was read."""

    path: Path
    sources: Mapping[str, bytes]
    """By path relative to the file's folder."""

    def get(self, name: str) -> Any:
        module = self.load()
        if not hasattr(module, name):
            raise AttributeError(f"{self.path} defines no {name}")
        return getattr(module, name)

    def load(self) -> ModuleType:
        version = hashlib.sha256(repr(sorted(self.sources.items())).encode()).hexdigest()[:16]
        if (self.path, version) not in _loaded:
            importlib.import_module("dglmodels")  # so that the user's `import dgl` works
            folder = self._folder()
            # Neither an earlier import nor a cached .pyc may stand in for an edited neighbour.
            for source in self.sources:
                name = source.removesuffix(".py").replace("/", ".").removesuffix(".__init__")
                if source != self.path.name:
                    sys.modules.pop(name, None)
                    Path(importlib.util.cache_from_source(str(folder / source))).unlink(missing_ok=True)
            importlib.invalidate_caches()
            sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
            module = sys.modules[f"_user_{version}"] = ModuleType(f"_user_{version}")
            module.__file__ = str(folder / self.path.name)
            exec(compile(self.sources[self.path.name], module.__file__, "exec", dont_inherit=True), vars(module))
            _loaded[self.path, version] = module
        return _loaded[self.path, version]

    def _folder(self) -> Path:
        """The user's own folder where this node has it unchanged, and otherwise a copy."""
        own = self.path.parent
        if all((own / name).is_file() and (own / name).read_bytes() == text for name, text in self.sources.items()):
            return own
        copy = tempfile.TemporaryDirectory(prefix="study-code-")
        _copies.append((copy, own))
        for name, text in self.sources.items():
            (Path(copy.name) / name).parent.mkdir(parents=True, exist_ok=True)
            (Path(copy.name) / name).write_bytes(text)
        return Path(copy.name)


def own_traceback(error: BaseException) -> str:
    """The traceback from the first frame outside the engine, with the user's own paths."""
    report = traceback.TracebackException.from_exception(error)
    engine = str(Path(__file__).parent)
    first = next((i for i, frame in enumerate(report.stack) if not frame.filename.startswith(engine)), 0)
    del report.stack[:first]
    text = "".join(report.format())
    for copy, own in _copies:
        text = text.replace(copy.name, str(own))
    return text
