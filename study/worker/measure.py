"""The peak memory of a stage that runs alone."""

from __future__ import annotations

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import torch

from dglmodels.kernels.hardware import release_freed_memory


@contextmanager
def peak_memory(device: torch.device) -> Iterator[list[int]]:
    """Yields a list that gets the bytes used above the start: allocated on a GPU, resident on a CPU."""
    peak = [0]
    gc.collect()
    if device.type != "cpu":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        yield peak
        peak[0] = torch.cuda.max_memory_allocated(device) - before
        return
    release_freed_memory()
    process, finished = psutil.Process(), threading.Event()
    before = process.memory_info().rss

    def sample() -> None:
        while not finished.wait(0.01):
            peak[0] = max(peak[0], process.memory_info().rss - before)

    watcher = threading.Thread(target=sample, daemon=True)
    watcher.start()
    try:
        yield peak
    finally:
        finished.set()
        watcher.join()
        peak[0] = max(peak[0], process.memory_info().rss - before)
