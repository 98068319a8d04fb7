"""What a study's models predicted for every node of their own graph."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from math import isclose
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import torch
from safetensors.torch import load
from torch import Tensor

from dglmodels.classifier.stored import stored_model, stored_weights
from dglmodels.data.splits import is_labelled
from dglmodels.files import atomically
from dglmodels.metrics import MULTILABEL, REGRESSION
from dglmodels.task import Task
from study.errors import StudyError
from study.export.answers import class_texts
from study.export.choice import choose_scored
from study.export.stored_cells import StoredCells
from study.parcel import PlannedTask
from study.report.results import Results
from study.spreadsheet import inert
from study.store.records import PREDICTIONS


class Predictions:
    """Of the best configuration among those that `only` leaves."""

    def __init__(
        self, results: Results, only: Sequence[tuple[str, Any]], embeddings: bool, say: Callable[[str], None]
    ) -> None:
        self.choice = choose_scored(results, [(name, value) for name, value in only if name != "seed"])
        self._results, self._with_embeddings, self._say = results, embeddings, say
        self._cells = StoredCells(results, self.choice.row)
        wanted = [value if isinstance(value, list) else [value] for name, value in only if name == "seed"]
        self.seeds = list(chain(*wanted)) or self._cells.seeds

    def tables(self, as_text: Callable[[str], str] = str) -> Iterator[pa.Table]:
        """One for each seed. `as_text` is applied to ids and class names."""
        dataset = self._cells.dataset
        ids = dataset.read_ids()
        ids = pa.array(np.arange(dataset.info.nodes) if ids is None else [as_text(each) for each in ids.to_pylist()])
        for seed in self.seeds:
            planned = self._cells.planned(seed)
            with _one_thread(), self._cells.opened(planned) as task:
                outputs = self._outputs(planned, task)
                self._check_scores(task.score(outputs), seed)
                embeddings = self._embeddings(task) if self._with_embeddings else {}
            columns = {"id": ids, "seed": np.full(len(ids), seed), "split": self._splits(planned)}
            yield pa.table(columns | self._answers(planned, outputs, as_text) | embeddings)

    def write(self, path: Path) -> None:
        if path.suffix not in (".csv", ".parquet"):
            raise StudyError(f"{path.name}: predictions are written as .csv or .parquet")
        is_csv = path.suffix == ".csv"
        tables = self.tables(inert if is_csv else str)
        first, writer_for = next(tables), pyarrow.csv.CSVWriter if is_csv else pyarrow.parquet.ParquetWriter
        with atomically(path) as partial, writer_for(str(partial), first.schema) as writer:
            for table in chain([first], tables):
                writer.write_table(table)

    def _outputs(self, planned: PlannedTask, task: Task) -> Tensor:
        """[N, C]. A stage of one's own has stored them, and a built-in one its model."""
        scoring = self._results.scoring_record(list(planned.inputs.values()))
        if scoring and PREDICTIONS in (tensors := load(self._cells.tensors(scoring.key))):
            return tensors[PREDICTIONS]
        if not _has_model(task):
            raise StudyError(
                f"the method {self.choice.row.method} has stored no predictions. "
                "They are kept when a stage reports the scores of its last or best call of `task.score`"
            )
        return stored_model(task)(task.pack.graph, task.pack.x)[0]

    def _embeddings(self, task: Task) -> dict[str, np.ndarray]:
        if not _has_model(task):
            raise StudyError(f"the method {self.choice.row.method} stores no backbone, so it has no embeddings")
        z = stored_model(task).embed(task.pack.graph, task.pack.x)[0]
        return {f"embedding_{index}": column for index, column in enumerate(z.T.contiguous().numpy())}

    def _check_scores(self, found: dict[str, float], seed: int) -> None:
        metric = self._results.score_metric
        reported = self.choice.row.values(metric).get(seed)
        if reported is not None and metric in found and not isclose(found[metric], reported, abs_tol=1e-6):
            self._say(
                f"warning: seed {seed} gives a {metric} of {found[metric]:.6f} here, and {reported:.6f} was reported. "
                "It was trained on other hardware, or with other code"
            )

    def _splits(self, planned: PlannedTask) -> np.ndarray:
        names = np.full(self._cells.dataset.info.nodes, "none", dtype=object)
        for name, nodes in vars(self._cells.executor.cache.split(planned.data)).items():
            names[nodes] = name
        return names

    def _answers(self, planned: PlannedTask, outputs: Tensor, as_text: Callable[[str], str]) -> dict[str, Any]:
        """In double precision, so that no two nodes tie that the model tells apart."""
        info, y = self._cells.dataset.info, self._cells.executor.cache.y(planned.data)
        is_unknown, outputs, names = ~is_labelled(y), outputs.double(), list(info.class_sizes)
        if info.learning_task == REGRESSION:
            return {"label": pa.array(y[:, 0], mask=is_unknown), "predicted": outputs[:, 0].numpy()}
        if info.learning_task == MULTILABEL:
            true, predicted, probabilities = y > 0, (outputs > 0).numpy(), outputs.sigmoid()
        else:
            true, predicted, probabilities = y, outputs.argmax(1).numpy(), outputs.softmax(1)
        return {
            "label": pa.array(list(map(as_text, class_texts(true, names))), mask=is_unknown),
            "predicted": list(map(as_text, class_texts(predicted, names))),
            **{f"probability_{name}": column for name, column in zip(names, probabilities.T.contiguous().numpy())},
        }


def _has_model(task: Task) -> bool:
    has_settings = task.section("backbone") or task.section("evaluate")
    return bool(has_settings) and any(name.startswith("backbone.") for name in stored_weights(task))


@contextmanager
def _one_thread() -> Iterator[None]:
    """As a worker has, since more threads would order the sums differently."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
