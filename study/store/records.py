"""What became of a task: its output or its failure, with where it ran and for how long."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dglmodels.metrics import CONSTANT_ANSWERS
from dglmodels.spec.output import Curve
from study.usercode.snapshot import Access

OUT_OF_MEMORY = "out of memory"
PREDICTIONS = "study.predictions"
"""Where a stage without a stored classifier keeps the outputs that it scored. Later stages do not get this tensor."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    key: str
    stage: str
    error: str | None = None
    traceback: str | None = None
    metrics: Mapping[str, float] = field(default_factory=dict)
    curves: Mapping[str, Curve] = field(default_factory=dict)
    test_counts: Mapping[str, list[list[int]]] = field(default_factory=dict)
    """See `Labels.test_counts`."""
    seconds: float = 0.0
    """Its share of its pack's time."""
    peak_bytes: int | None = None
    """Only where it was measured, alone."""
    place: Mapping[str, Any] = field(default_factory=dict)
    """Its host, its device and the size of its pack."""
    tensors: Any = field(default=None, compare=False, repr=False)
    """The bytes of a safetensors file. None after a failure, and in a record from the store: see `Store.tensors`."""
    state: Any = field(default=None, compare=False, repr=False)
    """The bytes of a paused training. They are stored apart, as the checkpoint of the whole task."""
    transient: bool = False
    """A failure that the next run may not meet. It is never stored."""
    accesses: Mapping[Path, Access] = field(default_factory=dict)
    """What the user's code did with files that its key does not foresee. It is never stored."""

    @property
    def device(self) -> str:
        return str(self.place.get("device", "cpu"))

    def brief(self) -> Record:
        """Without its large parts, for keeping many in memory."""
        return replace(self, curves={}, test_counts={}, place={}, tensors=None, state=None, accesses={})


def cell_metrics(records: Sequence[Record]) -> dict[str, float]:
    """The metrics of a cell's stages. Where two share a name, the earlier takes its stage's name as a prefix."""
    metrics: dict[str, float] = {}
    for record in reversed(records):
        for name, value in record.metrics.items():
            if name not in metrics:
                metrics[name] = value
            elif not name.startswith(tuple(CONSTANT_ANSWERS)):  # those are the same for every stage
                metrics[f"{record.stage}_{name}"] = value
    seconds: dict[str, float] = defaultdict(float)
    for record in records:  # a sharded stage has several
        seconds[f"{record.stage}_seconds"] += record.seconds
    metrics |= seconds
    trained = [record for record in records if record.peak_bytes is not None]
    if trained:
        metrics["training_seconds"] = sum(record.seconds for record in trained)
        metrics["peak_memory_mb"] = max(record.peak_bytes or 0 for record in trained) / 2**20
    return metrics
