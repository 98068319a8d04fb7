"""A trainable for a user's own Tuner."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from dglmodels.spec.output import uses_test_labels
from study.data.python_values import as_file_values
from study.design.blueprint import Blueprint
from study.in_process import run_cell
from study.options import WorkerOptions
from study.spec.study import load_study
from study.store.records import Record

_SHARED_KEPT = 32
_shared: dict[str, Record] = {}


def trainable(
    method: str, precision: str = "fast", test_scores: bool = False, **fixed: Any
) -> Callable[[dict[str, Any]], dict[str, float]]:
    """A Ray Tune trainable. Its config holds `dataset`, `seed` or `seeds`, and parameters; `fixed` holds more.

    It reports each metric's mean over the seeds, without the test scores unless asked. A reused worker keeps the
    earlier stages, such as a backbone, from one trial to the next.
    """
    folder = Path.cwd()

    def train(config: dict[str, Any]) -> dict[str, float]:
        return _train({"method": method, **fixed, **config}, folder, precision, test_scores)

    train.__name__ = "".join(filter(str.isalnum, method))
    return train


def _train(config: Mapping[str, Any], folder: Path, precision: str, test_scores: bool) -> dict[str, float]:
    params = as_file_values(config)
    seed = params.pop("seed", 0)
    document: dict[str, Any] = {
        key: params.pop(key) for key in ("method", "dataset", "seeds", "metric") if key in params
    }
    params.setdefault("data.test_seed", 0)  # as in any search
    # Tune runs a trial in a folder of its own, and paths were meant from the caller's.
    study = load_study({"seeds": [seed], **document, "params": params}, folder=folder)
    # A sampled parameter that cannot act in this trial is no mistake.
    blueprint = Blueprint(replace(study, inherited=set(study.base)), precision)
    rows = [run_cell(cell, WorkerOptions(precision=precision), _shared) for cell in blueprint.design_cells()]
    for key in list(_shared)[:-_SHARED_KEPT]:
        del _shared[key]
    return {name: fmean(row[name] for row in rows) for name in rows[0] if test_scores or not uses_test_labels(name)}
