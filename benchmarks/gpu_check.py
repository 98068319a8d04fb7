"""The proof on a GPU: `study doctor`, the GPU tests, and both benchmarks beside the stock study, in one file.

It needs no network. The benchmarks read cora.npz and citeseer.npz from --graphs, and where those are missing use
generated graphs of the same size. `--prepare` writes the two files, on a machine with a network.
"""

from __future__ import annotations

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

try:
    import psutil
    from against_stock import prepare
    from graphs import save_look_alike

    from study.cluster.allotment import allotted_cpus, allotted_gpus, allotted_memory
    from study.cluster.capacity import DRIVER_ADVICE, GpuProbe
except ImportError as error:
    sys.exit(f"The GPU check needs this project's dependencies, which `make test` installs: {error}")

ROOT = Path(__file__).resolve().parents[1]
GRAPHS = {"proxy-purifier": "cora", "gdem": "citeseer"}
# The pace between our two sizes gives the time for 1,200 cells, and the stock study's own pace gives its longer runs.
SIZES = {
    "proxy-purifier": ["--seeds", "5", "25", "--stock-seeds", "1"],
    "gdem": ["--seeds", "5", "10", "--stock-seeds", "1"],
}
GPU_TESTS = ["tests/study/test_gpu_stages.py", "tests/dglmodels/test_library_layers.py"]
SECONDS_TO_STOP = 8


class Report:
    def __init__(self, path: Path, deadline: float) -> None:
        self.path, self._deadline = path, deadline
        self.failed: list[str] = []
        path.write_text("# GPU check\n")

    def add(self, title: str, text: str) -> None:
        """At once, so that a check that is cut short leaves what it had."""
        text = text.strip().replace(str(ROOT), ".").replace(str(Path.home()), "~")
        with self.path.open("a") as file:
            file.write(f"\n## {title}\n\n```\n{text}\n```\n")

    def run(self, title: str, command: list[str], share: float) -> None:
        """It may take `share` of the time that is left."""
        started = time.monotonic()
        print(f"{title} ... ", end="", flush=True)
        outcome, output = run_within(command, share * (self._deadline - started) - SECONDS_TO_STOP)
        summary = f"{outcome} after {time.monotonic() - started:.0f} s"
        print(summary)
        self.add(f"{title}: {summary}", output)
        if outcome != "passed":
            self.failed.append(title)


def run_within(command: list[str], seconds: float) -> tuple[str, str]:
    """The outcome, and all that the command printed."""
    environment = os.environ | {"PYTHONUNBUFFERED": "1", "HF_HUB_OFFLINE": "1", "RAY_ADDRESS": "local"}
    environment.pop("MLFLOW_TRACKING_URI", None)
    with tempfile.TemporaryFile("w+") as output:
        process = psutil.Popen(command, cwd=ROOT, env=environment, stdout=output, stderr=subprocess.STDOUT)
        try:
            outcome = "failed" if process.wait(max(seconds, 0)) else "passed"
        except psutil.TimeoutExpired:
            outcome = "ran out of time"
            stop([process, *process.children(recursive=True)])
        output.seek(0)
        return outcome, output.read()


def stop(family: list[psutil.Process]) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        _, family = psutil.wait_procs(family, SECONDS_TO_STOP / 2)


def machine() -> str:
    query = ["nvidia-smi", "--query-gpu=name,driver_version,memory.total,memory.used", "--format=csv"]
    try:
        gpus = subprocess.run(query, capture_output=True, text=True, timeout=20).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        gpus = str(error)
    return f"{allotted_cpus()} cores, {allotted_memory() / 2**30:.0f} GB\n{gpus}"


def check(args: argparse.Namespace, scratch: Path) -> None:
    deadline = time.monotonic() + 60 * args.minutes
    if not allotted_gpus():
        print("No GPU was found, so there is nothing to check. `make test` runs the GPU's code on a simulated one.")
        return
    report = Report(args.output, deadline)
    report.add("Machine", machine())
    if problem := GpuProbe().problem():
        report.add("torch cannot use the GPU", problem)
        sys.exit(f"torch cannot use the GPU: {problem}. {DRIVER_ADVICE}. Wrote {report.path}")
    os.environ["STUDY_CACHE"] = str(scratch / "cache")
    report.run("study doctor", [sys.executable, "-m", "study", "doctor"], share=0.15)
    report.run("GPU tests", [sys.executable, "-m", "pytest", "-m", "gpu", "--tb=short", "-q", *GPU_TESTS], share=0.25)
    for (method, name), share in zip(GRAPHS.items(), (0.45, 1)):
        graph, about = args.graphs / f"{name}.npz", name
        if not graph.is_file():
            graph, about = save_look_alike(name, scratch / graph.name), f"a generated graph of {name}'s size"
        options = ["--graph", str(graph), "--values", args.values, "--gpu-share", "0.125", "--device", "cuda"]
        command = [sys.executable, "benchmarks/against_stock.py", method, *SIZES[method], *options]
        report.run(f"{method} on {about}", command, share)
    print(f"Wrote {report.path}")
    if report.failed:
        sys.exit(f"Not passed: {', '.join(report.failed)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    graphs = Path(os.environ.get("STUDY_DATA") or ".", "prepared")
    parser.add_argument("--graphs", type=Path, default=graphs, help="default: prepared/ in STUDY_DATA, or here")
    parser.add_argument("--prepare", action="store_true")
    parser.add_argument("--output", type=Path, default=Path("gpu-check.md"))
    parser.add_argument("--minutes", type=float, default=7.8)
    parser.add_argument("--values", default="6", help="use only the first N values of each axis")
    args = parser.parse_args()
    args.graphs = args.graphs.absolute()
    if args.prepare:
        args.graphs.mkdir(parents=True, exist_ok=True)
        for method, name in GRAPHS.items():
            print(f"Wrote {prepare(method, args.graphs / f'{name}.npz')}")
        return
    with tempfile.TemporaryDirectory() as scratch:
        check(args, Path(scratch))


if __name__ == "__main__":
    main()
