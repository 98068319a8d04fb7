"""A study's results, as users get them."""

from __future__ import annotations

import json
from collections.abc import Reversible
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from study.report.effects import Grid
from study.report.ranking import Standing, standings
from study.report.scoreboard import Scoreboard
from study.store.records import Record
from study.store.store import Store
from study.store.study_folder import StudyFolder

if TYPE_CHECKING:
    import pandas as pd


class Results(Scoreboard):
    """`cells` and `summary` are the data frames of cells.csv and summary.csv; `run` is run.json."""

    @staticmethod
    def load(results: Path, name: str, revision: int | None = None) -> Results:
        store, folder = Store(results), StudyFolder.existing(results, name)
        manifest = folder.manifest(revision)
        is_latest = manifest.revision == folder.revisions()[-1]
        return Results(manifest, store, folder.path if is_latest else folder.path / "revisions" / str(revision))

    def scoring_record(self, keys: Reversible[str]) -> Record | None:
        """Of a cell's tasks, the last one that has its scores."""
        records = filter(None, map(self.store.get, reversed(keys)))
        return next((record for record in records if self.selection_metric in record.metrics), None)

    @cached_property
    def grids(self) -> dict[str, Grid]:
        """For each data set."""
        return {dataset: Grid(self, rows) for dataset, rows in self.by_dataset("design").items()}

    @cached_property
    def standings(self) -> dict[str, Standing]:
        return standings(self)

    @cached_property
    def cells(self) -> pd.DataFrame:
        from study.report.frames import cells_frame  # pandas takes long to import

        return cells_frame(self)

    @cached_property
    def summary(self) -> pd.DataFrame:
        from study.report.frames import summary_frame

        return summary_frame(self)

    @property
    def run(self) -> dict[str, Any]:
        path = self.folder / "run.json"
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
