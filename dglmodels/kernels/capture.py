"""Replay of a step as a CUDA graph."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from functools import cache

import torch

from dglmodels.garbage_collection import collection_paused

WARM_UP_STEPS = 2
"""A step runs this often as it is, so that its buffers and kernels exist before it is captured."""


class Capture(Enum):
    OFF = auto()
    ON = auto()
    CHECKED = auto()
    """On, with a few replayed epochs compared with eager ones first."""


class CaptureError(RuntimeError):
    """The training must start again with `Capture.OFF`; if the device is `in_doubt`, in a new process."""

    def __init__(self, reason: str, in_doubt: bool = False) -> None:
        super().__init__(reason)
        self.in_doubt = in_doubt


def warm_up(step: Callable[[], None]) -> None:
    side = _side_stream(torch.cuda.current_device())
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step()
    torch.cuda.current_stream().wait_stream(side)


def capture(step: Callable[[], None]) -> Callable[[], None]:
    """A function that launches the step's kernels again. Capturing itself runs none of them."""
    graph = torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    torch.cuda.empty_cache()  # a graph has a pool of its own, which cannot use cached blocks
    # Not `torch.cuda.graph`, which stays on the side stream when the capture cannot be ended.
    # Freeing an earlier graph would spoil the capture.
    with collection_paused(), torch.cuda.stream(_side_stream(torch.cuda.current_device())):
        _delimit(graph.capture_begin)
        try:
            step()
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            raise CaptureError(_first_line(error)) from error
        finally:
            _delimit(graph.capture_end)
    return graph.replay


def _delimit(begin_or_end: Callable[[], None]) -> None:
    """If either fails, torch's allocator and random generator may go on acting as if a capture were under way."""
    try:
        begin_or_end()
    except Exception as error:
        raise CaptureError(_first_line(error.__context__ or error), in_doubt=True) from error


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0] or repr(error)


@cache
def _side_stream(device: int) -> torch.cuda.Stream:
    """One for each device: cuBLAS keeps a workspace for every stream, and torch's own belongs to the first GPU."""
    return torch.cuda.Stream(device)
