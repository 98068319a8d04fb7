"""How long a trained model takes to label the graph."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable

import torch

from dglmodels.classifier.stored import stored_model
from dglmodels.spec.output import Output
from dglmodels.task import Task


def latency(task: Task) -> Output:
    """The median time to label the whole graph, beside that of the bare backbone. The two are timed in turn."""
    model, graph, x = stored_model(task), task.pack.graph, task.pack.x

    def milliseconds(run: Callable[[], torch.Tensor]) -> float:
        started = time.perf_counter()
        run()[0, 0, 0].item()  # waits for a GPU
        return 1e3 * (time.perf_counter() - started)

    times: list[tuple[float, float]] = []
    while len(times) < 6 or (len(times) < 50 and sum(map(sum, times)) < 2000):
        times.append((milliseconds(lambda: model(graph, x)), milliseconds(lambda: model.embed(graph, x))))
    whole, bare = (statistics.median(column) for column in zip(*times[1:]))
    return Output(metrics={"latency_ms": whole, "latency_ratio": whole / bare})
