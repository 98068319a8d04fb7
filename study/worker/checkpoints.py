"""The states from which tasks go on. They are sent to the driver, which alone writes the store."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence

import torch
from safetensors.torch import load, save

from dglmodels.nn.weights import Weights, join_weights, member_weights


class PackCheckpoints:
    """A pack goes on from its members' states, all at one epoch. A pack of one also sends its own now and then."""

    def __init__(self, saved: Sequence[bytes | None], send: Callable[[bytes], None] | None) -> None:
        states = [load(bytes(each)) for each in saved if each is not None]
        if len(saved) > 1:  # plain attributes have no member axis
            states = [{name: state[name] for name in state if not name.startswith("attribute.")} for state in states]
        self._state = join_weights(states) if len(states) == len(saved) else {}
        self._earlier_seconds = [float(state["seconds"]) for state in states] if self._state else [0.0] * len(saved)
        self._send = send if len(saved) == 1 else None
        self._interval = float(os.environ.get("STUDY_CHECKPOINT_SECONDS", 45))
        self._started = self._last = time.monotonic()

    def due(self) -> bool:
        return self._send is not None and time.monotonic() - self._last > self._interval

    def save(self, state: Weights) -> None:
        assert self._send
        self._send(self.as_bytes(state, time.monotonic() - self._started)[0])
        self._last = time.monotonic()

    def load(self) -> Weights:
        return self._state

    def total_seconds(self, seconds: float) -> list[float]:
        """Each member's, with those that its state had taken."""
        return [earlier + seconds for earlier in self._earlier_seconds]

    def as_bytes(self, state: Weights, seconds: float) -> list[bytes]:
        """For each member."""
        totals = self.total_seconds(seconds)
        on_host = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in state.items()}
        on_host["seconds"] = torch.tensor(totals)
        return [save(member_weights(on_host, member, len(totals))) for member in range(len(totals))]


def position_of(state: bytes | None) -> list[int]:
    """The training within the stage, and its next epoch. Tasks at one position can share a pack."""
    return [] if state is None else load(bytes(state))["position"][0].tolist()
