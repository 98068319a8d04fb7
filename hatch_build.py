"""Brings DGL along on the Python versions for which it has no build.

Its last wheel is marked for Python 3.12 because of one optional Cython module. Without that module DGL calls its
library through ctypes, on any version. pip refuses that wheel as a dependency, so our wheel carries its files.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

DGL, ITS_PYTHON = "dgl>=2.1,<2.3", (3, 12)
FOLDER = "graph_study_dgl"
_PREPARATION = "import dglmodels  # added by graph-study, without which this release does not import on a current torch"
_UNUSABLE = ("dgl/_ffi/_cy3/core.*", "dgl/*/*_pytorch_*", "dgl/tensoradapter/*/*")  # built for an old Python or torch


class BundledDgl(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build_data.update(infer_tag=True, pure_python=False)  # so that no wheel is installed where it would lack DGL
        self._work = Path(tempfile.mkdtemp())
        if sys.version_info[:2] <= ITS_PYTHON:
            return
        folder, path_file = self._work / FOLDER, self._work / f"{FOLDER}.pth"
        options = ["--no-deps", "--no-compile", "--only-binary=:all:", "--python-version", "{}.{}".format(*ITS_PYTHON)]
        subprocess.run([sys.executable, "-m", "pip", "install", "--target", folder, *options, DGL], check=True)
        for path in [path for pattern in _UNUSABLE for path in folder.glob(pattern)]:
            path.unlink()
        first_file = folder / "dgl" / "__init__.py"
        first_file.write_text(f"{_PREPARATION}\n{first_file.read_text(encoding='utf-8')}", encoding="utf-8")
        path_file.write_text(f"{FOLDER}\n")  # it comes after site-packages, so a DGL of the user's own wins
        build_data["force_include"] |= {str(path): path.name for path in (folder, path_file)}

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self._work)
