"""The Python API. It does what the commands do."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from study.data.python_values import as_file_values
from study.errors import StudyError
from study.options import Options
from study.spec.study import Study, load_study
from study.spec.yaml_file import inline

if TYPE_CHECKING:
    import pandas as pd

    from study.engine.plan import Plan
    from study.report.results import Results

Source = str | Path | Mapping[str, Any]


def run(
    source: Source,
    *,
    set: Mapping[str, Any] | None = None,
    only: Mapping[str, Any] | None = None,
    results: str | Path = "results",
    quiet: bool = False,
    **options: Any,
) -> Results:
    """Run what is missing of a study file, a shipped study or a mapping with a file's keys.

    `options` are those of `study run`, such as device, precision, address, cpus, gpus and retry_failed.
    A bad study raises StudyError. Failed cells raise nothing: see `Results.cells` and `Results.run`.
    """
    from study.engine.blueprints import blueprint_for
    from study.engine.run import Run, command_line
    from study.progress import Progress

    study, run_options = _prepare(source, set, only, results, options)
    command = command_line(study, [f"{key}={inline(value)}" for key, value in (set or {}).items()], run_options)
    blueprint = blueprint_for(study, run_options)
    return Run(blueprint, run_options, command, Progress(study.name, quiet)).execute()


def plan(
    source: Source,
    *,
    set: Mapping[str, Any] | None = None,
    only: Mapping[str, Any] | None = None,
    results: str | Path = "results",
    **options: Any,
) -> Plan:
    """What `run` would do with the same arguments."""
    from study.engine.plan import make_plan

    return make_plan(*_prepare(source, set, only, results, options))


def load(name: str, results: str | Path = "results", revision: int | None = None) -> Results:
    """A study's results as they stand, also during a run."""
    from study.report.results import Results

    return Results.load(Path(results).expanduser().absolute(), name, revision)


def compare(*names: str, metric: str | None = None, results: str | Path = "results") -> pd.DataFrame:
    """Each study's best configuration on each data set, beside the first study's."""
    import pandas as pd

    from study.report.side_by_side import SideBySide

    return pd.DataFrame(SideBySide(Path(results).expanduser().absolute(), names, metric).records())


def predictions(
    name: str,
    *,
    only: Mapping[str, Any] | None = None,
    embeddings: bool = False,
    results: str | Path = "results",
    revision: int | None = None,
) -> pd.DataFrame:
    """The best configuration's answer for each node and seed."""
    import pyarrow as pa

    from study.export.predictions import Predictions

    found = Predictions(load(name, results, revision), list((only or {}).items()), embeddings, warnings.warn)
    return pa.concat_tables(found.tables()).to_pandas()


def _prepare(
    source: Source,
    overrides: Mapping[str, Any] | None,
    only: Mapping[str, Any] | None,
    results: str | Path,
    options: Mapping[str, Any],
) -> tuple[Study, Options]:
    for name, given in (("set", overrides), ("only", only)):
        if not isinstance(given, Mapping | None):
            raise StudyError(f'{name}={given!r}: must be a mapping, such as {{"align.lr": 0.01}}')
    study = load_study(as_file_values(source), list(as_file_values(overrides or {}).items()))
    return study, Options(results=Path(results).expanduser().absolute(), only=list((only or {}).items()), **options)
