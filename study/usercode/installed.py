"""What counts as installed. That is taken to be the same on every node, and is neither keyed nor shipped."""

from __future__ import annotations

import os
import sys
import sysconfig
from functools import cache
from importlib.util import find_spec
from pathlib import Path

# Also where they are built from source. A process cannot import them twice.
_ALWAYS_INSTALLED = ("study", "dglmodels", "torch", "dgl", "ray", "numpy", "scipy")


def is_installed(path: str | Path) -> bool:
    return f"{os.path.abspath(path)}/".startswith(_installed_folders())  # noqa: PTH100 (it also resolves `..`)


@cache
def _installed_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib", "scripts")]
    folders += [entry for entry in sys.path if _is_package_folder(Path(entry))]
    for spec in filter(None, map(find_spec, _ALWAYS_INSTALLED)):
        folders += spec.submodule_search_locations or ()
    return tuple({f"{form(Path(folder))}/" for folder in folders for form in (Path.absolute, Path.resolve)})


def _is_package_folder(folder: Path) -> bool:
    """As `pip install --target` makes one. The working folder is the user's, whatever lies in it."""
    if folder.name in ("site-packages", "dist-packages") or folder.suffix in (".zip", ".egg"):
        return True
    return folder.absolute() != Path.cwd() and any(folder.glob("*.dist-info"))
