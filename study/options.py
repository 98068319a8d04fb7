"""How a study is run, as opposed to what it is."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from study.errors import StudyError


@dataclass(frozen=True, kw_only=True)
class WorkerOptions:
    device: str = "auto"
    precision: str = "fast"
    threads: int = 1
    gpu_share: float = 1
    capture: bool = True
    """Whether a GPU replays epochs as CUDA graphs."""
    drops_cheap_states: bool = False
    """Whether a paused training's state is dropped where training again is faster than storing it."""
    pack: int | None = None
    """The most tasks in a pack. Default: as many as fit on a GPU, and one on a CPU."""


@dataclass(frozen=True, kw_only=True)
class Options:
    results: Path
    only: Sequence[tuple[str, Any]] = ()
    device: str = "auto"
    precision: str = "fast"
    address: str | None = None
    cpus: int | None = None
    gpus: int | None = None
    threads: int = 1
    pack: int | None = None
    retry_failed: bool = False
    memory_check: bool = True

    def __post_init__(self) -> None:
        choices = {"device": ("auto", "cpu", "cuda"), "precision": ("fast", "float32")}
        problems = [
            f"--{name} {getattr(self, name)}: must be one of {', '.join(allowed)}"
            for name, allowed in choices.items()
            if getattr(self, name) not in allowed
        ]
        for name, least in (("cpus", 1), ("gpus", 0), ("threads", 1), ("pack", 1)):
            if (value := getattr(self, name)) is not None and value < least:
                problems.append(f"--{name} {value}: must be at least {least}")
        if (self.device == "cpu" and self.gpus) or (self.device == "cuda" and self.gpus == 0):
            problems.append(f"--device {self.device} contradicts --gpus {self.gpus}")
        if problems:
            raise StudyError(*problems)

    @property
    def cluster(self) -> str | None:
        """The address of an existing cluster; None for the embedded one."""
        address = self.address or os.environ.get("RAY_ADDRESS")
        return None if address in ("", "local") else address

    @property
    def demanded_gpus(self) -> int:
        """The number of GPUs that the run requires."""
        if self.gpus:
            return self.gpus
        return 1 if self.device == "cuda" else 0

    @property
    def worker_options(self) -> WorkerOptions:
        device = "cuda" if self.gpus else self.device
        return WorkerOptions(device=device, precision=self.precision, threads=self.threads, pack=self.pack)
