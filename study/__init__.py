"""Hyperparameter studies for graph learning. Names load on first use, so that the command starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dglmodels.spec.method import Cost, Default, Method, Stage
    from dglmodels.spec.output import Curve, Output
    from dglmodels.spec.params import Param, Range
    from dglmodels.task import Pack, Task
    from study.api import compare, load, plan, predictions, run
    from study.cluster.embedded import local_ray
    from study.errors import RunError, StudyError
    from study.own_tuner import trainable
    from study.report.results import Results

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
    "compare",
    "load",
    "local_ray",
    "plan",
    "predictions",
    "run",
    "trainable",
]

_HOMES = {
    "study.api": ("compare", "load", "plan", "predictions", "run"),
    "study.cluster.embedded": ("local_ray",),
    "study.errors": ("RunError", "StudyError"),
    "study.own_tuner": ("trainable",),
    "study.report.results": ("Results",),
    "dglmodels.spec.method": ("Cost", "Default", "Method", "Stage"),
    "dglmodels.spec.output": ("Curve", "Output"),
    "dglmodels.spec.params": ("Param", "Range"),
    "dglmodels.task": ("Pack", "Task"),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(home), name)
    raise AttributeError(f"module 'study' has no attribute {name!r}")
