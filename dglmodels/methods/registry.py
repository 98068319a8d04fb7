"""The built-in methods, by the names of their folders."""

from __future__ import annotations

from importlib import import_module

from dglmodels.spec.method import Method

METHODS = (
    "supervised",
    "proxy_purifier",
    "text_student",
    "engine",
    "tape",
    "ofa",
    "graphadapter",
    "lingugkd",
    "login",
    "graphgpt",
    "patton",
    "gdem",
    "random",
    "herding",
    "kcenter",
    "coarsening",
    "gcond",
    "sfgc",
    "sgdd",
    "gecc",
    "whole",
)


def built_in_method(name: str) -> Method:
    method: Method = import_module(f"dglmodels.methods.{name}.spec").METHOD
    return method
