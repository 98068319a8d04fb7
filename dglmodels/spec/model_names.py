"""The ways to name code from outside this project."""

from __future__ import annotations

import re


def is_code(value: object) -> bool:
    """Whether a value names something in a user's file, as `my_net.py:MyNet` does."""
    return isinstance(value, str) and re.fullmatch(r".+\.py:\w+", value) is not None


def is_library_layer(value: object) -> bool:
    """Whether it is a name such as `dgl.nn.GATv2Conv`."""
    return isinstance(value, str) and re.fullmatch(r"(dgl|torch_geometric)\.nn(\.[A-Za-z]\w*)+", value) is not None


def is_own_model(value: object) -> bool:
    """Whether it names a model from outside this project: a library's layer, or a class in a file or a module."""
    is_in_module = isinstance(value, str) and re.fullmatch(r"\w+(\.\w+)*:\w+", value) is not None
    return is_in_module or is_code(value) or is_library_layer(value)
