"""The one place that imports DGL."""

import os
import sys
import types
from importlib.metadata import version

# Without this the import prints a notice and writes ~/.dgl.
os.environ.setdefault("DGLBACKEND", "pytorch")
if version("dgl").startswith("2.1."):
    # This release's graphbolt loads a library built for torch 2.2. Nothing here uses it.
    sys.modules.setdefault("dgl.graphbolt", types.ModuleType("dgl.graphbolt"))

import dgl

__all__ = ["dgl"]
