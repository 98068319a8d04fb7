"""Replay of a step as a CUDA graph."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import torch

_WARM_UP = 2


class Replayed:
    """Runs `step` twice as it is, so that its buffers and kernels exist, then records it and replays the record."""

    def __init__(self, step: Callable[[], None]) -> None:
        self._step = step
        self._calls = 0
        self._replay: Callable[[], None] | None = None

    def __call__(self) -> None:
        self._calls += 1
        if self._calls <= _WARM_UP:
            warm_up(self._step)
            return
        if self._replay is None:
            self._replay = record(self._step)
        self._replay()


@cache
def _side_stream(device: int) -> torch.cuda.Stream:
    """One for each device: cuBLAS keeps a workspace for every stream, and torch's own belongs to the first GPU."""
    return torch.cuda.Stream(device)


def warm_up(step: Callable[[], None]) -> None:
    side = _side_stream(torch.cuda.current_device())
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step()
    torch.cuda.current_stream().wait_stream(side)


def record(step: Callable[[], None]) -> Callable[[], None]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=_side_stream(torch.cuda.current_device())):
        step()
    return graph.replay
