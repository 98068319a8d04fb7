"""From a stage's Output to the Record that is stored."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from safetensors.torch import save

from dglmodels.spec.output import Curve, Output
from dglmodels.task import Pack
from study.parcel import PlannedTask
from study.store.records import PREDICTIONS, Record

_CLASSIFIER = ("backbone.", "readout.")


def to_record(
    task: PlannedTask,
    pack: Pack,
    member: int,
    output: Output,
    seconds: float,
    peak: int | None,
    place: Mapping[str, Any],
) -> Record:
    """A metric or a tensor that is not finite fails the task."""
    metrics = {str(name): float(value) for name, value in output.metrics.items()}
    predictions = pack.labels.scorings.behind(metrics, member) if pack.has_read_labels else None
    kept = dict(output.tensors)
    stores_classifier = task.function.startswith("dglmodels.") and any(name.startswith(_CLASSIFIER) for name in kept)
    if predictions is not None and not stores_classifier:
        kept[PREDICTIONS] = predictions
    tensors = {name: torch.as_tensor(value).detach().to("cpu", copy=True).contiguous() for name, value in kept.items()}
    not_finite = [name for name, value in metrics.items() if not math.isfinite(value)]
    not_finite += [name for name, tensor in tensors.items() if not tensor.isfinite().all()]
    error = output.failure or (f"diverged: {not_finite[0]} is not finite" if not_finite else None)
    return Record(
        key=task.key,
        stage=task.stage,
        error=error,
        metrics={} if error else metrics,
        curves={name: _finite_points(curve) for name, curve in output.curves.items()},
        test_counts={} if error or predictions is None else pack.labels.test_counts(predictions, member),
        seconds=seconds,
        peak_bytes=peak,
        place=place,
        tensors=None if error else np.frombuffer(save(tensors), np.uint8),
    )


def _finite_points(curve: Curve) -> Curve:
    points = [(float(x), float(y)) for x, y in zip(curve.x, curve.y) if math.isfinite(y)]
    return Curve([x for x, _ in points], [y for _, y in points], curve.x_label)
