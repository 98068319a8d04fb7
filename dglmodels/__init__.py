"""Graph data sets, backbones and methods. Usable without the study system.

Importing this package also makes DGL, OGB and PyG import, quietly and offline. It loads none of them.
"""

import os
import sys
import types
from importlib import import_module
from importlib.metadata import version

# Without this, importing DGL prints a notice and writes ~/.dgl.
os.environ.setdefault("DGLBACKEND", "pytorch")
# CUDA torch otherwise compiles some kernels as they are first used, and fails on a node that has no C compiler.
os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")
# Some mirrors of Hugging Face ask for a time limit of years, which overflows the sockets of its client.
if int(os.environ.get("HF_HUB_ETAG_TIMEOUT") or 0) > 86_400:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = "86400"
# Where `outdated` can be imported, importing ogb asks PyPI for updates, and DGL 2 imports ogb.
sys.modules.setdefault("outdated", None)  # type: ignore[arg-type]
if version("dgl").startswith(("2.1.", "2.2.")):  # PyPI's last, on Linux and on macOS
    # Their graphbolt loads a library built for one old torch. Nothing here uses it.
    sys.modules.setdefault("dgl.graphbolt", types.ModuleType("dgl.graphbolt"))


class _BeforePyg:
    """PyG 2.8 passes two classes to `torch.jit.script` as it is imported, and torch 2.16 has no such function."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "torch_geometric.nn.pool":
            vars(import_module("torch.jit")).setdefault("script", lambda unscripted: unscripted)


sys.meta_path.insert(0, _BeforePyg)
