"""Graph data sets, backbones and methods. Usable without the study system.

Importing this package also makes `import dgl` and `import ogb` work, quietly and offline. It loads neither.
"""

import os
import sys
import types
from importlib.metadata import version

# Without this, importing DGL prints a notice and writes ~/.dgl.
os.environ.setdefault("DGLBACKEND", "pytorch")
# CUDA torch otherwise compiles some kernels as they are first used, and fails on a node that has no C compiler.
os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")
# Where `outdated` can be imported, importing ogb asks PyPI for updates, and DGL 2 imports ogb.
sys.modules.setdefault("outdated", None)  # type: ignore[arg-type]
if version("dgl").startswith(("2.1.", "2.2.")):  # PyPI's for Python 3.12, on Linux and on macOS
    # Their graphbolt loads a library built for one old torch. Nothing here uses it.
    sys.modules.setdefault("dgl.graphbolt", types.ModuleType("dgl.graphbolt"))
