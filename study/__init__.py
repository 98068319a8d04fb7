"""Hyperparameter studies for graph learning. Names load on first use, so that the command starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from study.api import load, plan, run
    from study.cluster.embedded import local_ray
    from study.engine.trainable import trainable
    from study.errors import RunError, StudyError
    from study.interface.method import Cost, Default, Method, Stage
    from study.interface.output import Curve, Output
    from study.interface.params import Param, Range
    from study.report.results import Results
    from study.worker.task import Pack, Task

__all__ = [
    "Cost",
    "Curve",
    "Default",
    "Method",
    "Output",
    "Pack",
    "Param",
    "Range",
    "Results",
    "RunError",
    "Stage",
    "StudyError",
    "Task",
    "load",
    "local_ray",
    "plan",
    "run",
    "trainable",
]

_HOMES = {
    "api": ("load", "plan", "run"),
    "cluster.embedded": ("local_ray",),
    "engine.trainable": ("trainable",),
    "errors": ("RunError", "StudyError"),
    "interface.method": ("Cost", "Default", "Method", "Stage"),
    "interface.output": ("Curve", "Output"),
    "interface.params": ("Param", "Range"),
    "report.results": ("Results",),
    "worker.task": ("Pack", "Task"),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"study.{home}"), name)
    raise AttributeError(f"module 'study' has no attribute {name!r}")
