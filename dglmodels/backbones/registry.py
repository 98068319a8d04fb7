"""The built-in backbones, by the names of their folders."""

from __future__ import annotations

from importlib import import_module

from dglmodels.backbones.spec import BackboneSpec

NAMES = (
    "gcn",
    "sage",
    "gat",
    "gin",
    "sgc",
    "appnp",
    "chebnet",
    "bernnet",
    "gprgnn",
    "mlp",
    "difformer",
    "cobformer",
)

BACKBONES: dict[str, BackboneSpec] = {name: import_module(f"dglmodels.backbones.{name}.spec").SPEC for name in NAMES}
