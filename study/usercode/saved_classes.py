"""Classes that a Python caller passes. A study names them as a file would, as MODULE:CLASS."""

from __future__ import annotations

import base64
import hashlib
import io
import re
import sys
from importlib import import_module
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from dglmodels.data.folders import cache_folder
from dglmodels.files import write_atomically
from study.errors import StudyError

_MODULE = '''"""{pickled}"""

# The docstring is {name}, pickled. Keys pass over docstrings, and so follow IDENTITY.
import base64

import cloudpickle
{imports}

IDENTITY = "{identity}"
{name} = cloudpickle.loads(base64.b64decode(__doc__))
'''


def name_of_class(model: type) -> str:
    """One that no file can be asked for, as in a script or a notebook, is saved in the cache with all that it uses."""
    for library in ("dgl.nn", "torch_geometric.nn"):
        is_layer = model.__module__.startswith(library) and ".conv." in model.__module__
        if is_layer and getattr(sys.modules[library], model.__name__, None) is model:
            return f"{library}.{model.__name__}"
    if _is_importable(model):
        return f"{model.__module__}:{model.__name__}"
    try:
        _Pickler(whole := io.BytesIO()).dump(model)
        identifier = _Identifier(content := io.BytesIO())
        identifier.dump(model)
    except Exception as error:
        raise StudyError(f"{model.__name__} cannot be sent to the workers ({error}). Put it in a file") from error
    identity = hashlib.sha256(content.getvalue()).hexdigest()
    module = f"saved_{identity[:12]}"
    imports = "\n".join(f"import {name}" for name in sorted(identifier.modules))
    pickled = base64.b64encode(whole.getvalue()).decode()
    text = _MODULE.format(pickled=pickled, name=model.__name__, imports=imports, identity=identity)
    write_atomically(_folder() / f"{module}.py", text)
    return f"{module}:{model.__name__}"


def saved_file(module: str) -> Path | None:
    """Where a module of that name would be, if the name is of a saved class."""
    return _folder() / f"{module}.py" if re.fullmatch(r"saved_[0-9a-f]{12}", module) else None


def _folder() -> Path:
    return cache_folder() / "classes"


def _is_importable(value: Any) -> bool:
    module = sys.modules.get(value.__module__)
    is_in_a_file = value.__module__ != "__main__" and getattr(module, "__spec__", None) is not None
    return is_in_a_file and getattr(module, value.__name__, None) is value


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # A method that says `self.classes` is taken to use `torch.classes`, a module that cloudpickle does not know.
        if isinstance(value, ModuleType) and type(value) is not ModuleType:
            return import_module, (value.__name__,)
        return super().reducer_override(value)


class _Identifier(_Pickler):
    """Pickles for a hash: without line numbers, file names and ids, which change while the class stays the same."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.modules: set[str] = set()
        """Those that the class refers to. The user's own must travel with it."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            constants = [sorted(map(repr, each)) if isinstance(each, frozenset) else each for each in value.co_consts]
            names = value.co_names, value.co_varnames, value.co_freevars
            counts = value.co_argcount, value.co_kwonlyargcount, value.co_flags
            return list, ((value.co_code, value.co_exceptiontable, constants, names, counts),)
        if isinstance(value, ModuleType):
            if value.__name__ != "__main__" and vars(value).get("__spec__"):
                self.modules.add(value.__name__)
        elif isinstance(value, type | FunctionType) and _is_importable(value):
            self.modules.add(value.__module__)
        elif type(value).__module__.startswith("torch") and hasattr(value, "numpy"):
            return list, ((str(value.dtype), value.detach().cpu().double().numpy()),)
        elif isinstance(value, type) and (reduced := super().reducer_override(value)) is not NotImplemented:
            rebuild, arguments, *state = reduced
            if state:
                attributes, _ = state[0]
                attributes.pop("__firstlineno__", None)
            return rebuild, tuple(each for each in arguments if not _is_random_id(each)), *state
        return super().reducer_override(value)


def _is_random_id(value: object) -> bool:
    return isinstance(value, str) and re.fullmatch(r"[0-9a-f]{32}", value) is not None
