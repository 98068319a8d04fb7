"""A study's metric: the one that it names, or else that of its data sets."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from dglmodels.data.catalog import CATALOG
from dglmodels.metrics import CLASSIFICATION, DEFAULT_METRICS, LEARNING_TASKS, METRICS, metrics_of
from study.spec.yaml_file import Problems


def study_metric(named: str | None, datasets: Iterable[Any], problems: Problems) -> str:
    """`datasets` are all the values that `dataset` takes."""
    usual: dict[str, str] = {}
    for dataset in datasets:
        keys = dataset if isinstance(dataset, dict) else {"path": dataset}
        name, task = str(keys.get("name") or keys.get("path")), keys.get("task") or CLASSIFICATION
        if task not in LEARNING_TASKS:  # that has been reported
            continue
        published = CATALOG.get(str(keys.get("path")))
        usual.setdefault(published.metric if published else DEFAULT_METRICS[task], name)
        if named and named not in metrics_of(task):
            advice = (
                ""
                if "task" in keys
                else f" For another, set `task: {METRICS[named].learning_tasks[0]}` under `dataset`."
            )
            rule = f"does not fit {name}, whose task is {task}: use {', '.join(metrics_of(task))}.{advice}"
            problems.add("metric", rule, named)
    if not named and len(usual) > 1:
        each = " and ".join(f"{name} by {metric}" for metric, name in usual.items())
        problems.add("metric", f"is needed, since the data sets are scored differently: {each}.")
    return named or next(iter(usual), DEFAULT_METRICS[CLASSIFICATION])
