"""MLflow's own UI on a results folder, started lean and on loopback."""

from __future__ import annotations

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import entry_points
from pathlib import Path

import psutil

from study.errors import RunError, StudyError
from study.tracking.app import DATABASE_VARIABLE
from study.tracking.server import QUIET, Server

DEFAULT_PORT = 5000


def remembers_views() -> bool:
    """MLflow finds `app.py` only where this package is installed."""
    return bool(entry_points(group="mlflow.app", name="study"))


def free_port(wanted: int | None) -> int:
    for port in [wanted] if wanted else [DEFAULT_PORT, 0]:
        with socket.socket() as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return int(probe.getsockname()[1])
    raise StudyError(f"--port {wanted}: it is in use, or not allowed")


@contextmanager
def serving(server: Server, port: int, log: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Starts the server and yields at once; `wait_until_up` follows."""
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    command += [
        "--backend-store-uri",
        server.uri,
        "--no-serve-artifacts",
        "--default-artifact-root",
        server.artifacts.as_uri(),
    ]
    command += ["--uvicorn-opts", "--log-level warning", *(["--app-name", "study"] if remembers_views() else [])]
    lean = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_LOGGING_LEVEL": "ERROR", "PYTHONWARNINGS": "ignore"}
    variables = os.environ | QUIET | lean | {DATABASE_VARIABLE: server.uri}
    with log.open("wb") as output:
        process = subprocess.Popen(command, env=variables, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        yield process
    finally:
        if process.poll() is None:
            family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
            for member in family:
                member.terminate()
            for member in psutil.wait_procs(family, timeout=3)[1]:
                member.kill()


def wait_until_up(process: subprocess.Popen[bytes], port: int, log: Path) -> None:
    while process.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    raise RunError(f"MLflow's server ended with status {process.returncode}:\n{log.read_text()[-2000:]}")
