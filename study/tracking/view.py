"""The view of the runs table that `study ui` opens."""

from __future__ import annotations

import json
from itertools import chain
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from study.report.results import Results

_VIEW = "study"
VIEW_TAG = f"mlflow.sharedViewState.{_VIEW}"


def runs_page(experiment: str, browser_has_the_view: bool = False) -> str:
    """Its address on MLflow's server."""
    page = f"#/experiments/{experiment}/runs?workflowType=machine_learning"
    return page if browser_has_the_view else f"{page}&viewStateShareKey={_VIEW}"


def runs_view(results: Results, experiment: str) -> str:
    """MLflow's own view folds the configurations away under their parent, and shows no score. Sorting unfolds them."""
    score = results.score_metric
    metrics = dict.fromkeys([results.selection_metric, score, f"{score}_ci95", "seeds"])
    name, columns = "attributes.`Run Name`", [*(f"metrics.`{metric}`" for metric in metrics), "tags.`study.verdict`"]
    columns += [f"params.`{setting}`" for setting in dict.fromkeys(chain(*results.differing.values()))]
    if experiment != results.manifest.name:
        columns.insert(0, "tags.`study.name`")
    return json.dumps(
        {
            "searchFilter": "tags.`study.current` = 'true'",
            "orderByKey": f"metrics.`{results.selection_metric}`",
            "orderByAsc": results.sign < 0,
            "selectedColumns": columns,
            "columnOrder": [name, *columns],
            "columnWidths": dict.fromkeys(columns, 150) | {name: 340},
        }
    )
