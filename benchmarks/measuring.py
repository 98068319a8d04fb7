"""Timing commands and functions."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psutil

STUDY = [sys.executable, "-m", "study"]


@dataclass(frozen=True)
class Usage:
    seconds: float
    output: str
    largest_process_mb: float
    all_processes_mb: float
    """Proportional set sizes, so that shared memory counts once."""
    own_mb: list[float]
    """The first process's resident memory, sampled."""
    busy: float
    """The share of all cores."""


def command(*words: object, cwd: Path | None = None, every: float = 0.5) -> Usage:
    largest = total = 0.0
    own: list[float] = []
    psutil.cpu_percent()
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = psutil.Popen(list(map(str, words)), cwd=cwd, stdout=output, stderr=subprocess.STDOUT)
        while True:
            try:
                sizes = [each.memory_full_info() for each in [process, *process.children(recursive=True)]]
                largest, total = max(largest, *(s.rss for s in sizes)), max(total, sum(s.pss for s in sizes))
                own.append(sizes[0].rss / 2**20)
            except psutil.Error:
                pass
            try:
                status = process.wait(every)
                break
            except psutil.TimeoutExpired:
                continue
        seconds = time.perf_counter() - started
        output.seek(0)
        text = output.read()
    if status:
        sys.exit(text)
    return Usage(seconds, text, largest / 2**20, total / 2**20, own, psutil.cpu_percent() / 100)


def seconds(function: Callable[[], object]) -> float:
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def warm_seconds(function: Callable[[], object]) -> float:
    """The faster of two calls. After a first of several seconds, warming up no longer matters."""
    first = seconds(function)
    return first if first > 4 else min(first, seconds(function))


def row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )
