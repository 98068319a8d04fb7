"""Starting or joining Ray, and how many workers it has room for."""

from __future__ import annotations

import logging
import socket
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from study.cluster.embedded import QUIET, disconnect, environment, local_ray
from study.cluster.resources import allotted_gpus, local_capacity, torch_is_cpu_only
from study.design.tasks import PlannedTask
from study.engine.options import Options
from study.errors import StudyError

_AUTOSCALED_WORKERS = 8
_PACKAGES = [str(Path(__file__).parents[2] / package) for package in ("study", "dglmodels")]


@dataclass(frozen=True)
class Cluster:
    on_gpu: bool
    threads: int
    most_workers: int | None
    autoscaled: bool
    say: Callable[[str], None]
    borrowed: bool = False
    """Whether the caller started Ray, so that it outlives the run."""
    gpu_share: float = 1
    """Of a GPU, for each worker."""

    @property
    def request(self) -> dict[str, float]:
        """One worker's. A GPU's worker asks for no core, so that no GPU idles for want of one."""
        return {"GPU": self.gpu_share} if self.on_gpu else {"CPU": self.threads}

    def slots(self) -> int:
        """How many workers to ask for now. Nodes come and go, and an autoscaler grows only on demand."""
        import ray

        ((kind, amount),) = self.request.items()
        room = sum(int(node["Resources"].get(kind, 0) // amount) for node in ray.nodes() if node["Alive"])
        if self.autoscaled:
            return self.most_workers or max(room, _AUTOSCALED_WORKERS)
        return max(1, min(room, self.most_workers or room))

    def describe(self) -> dict[str, object]:
        import ray

        total = ray.cluster_resources()
        kinds = sorted(name.partition(":")[2] for name in total if name.startswith("accelerator_type:"))
        counts = {"cpus": total.get("CPU", 0), "gpus": total.get("GPU", 0), "gpu_types": kinds}
        return {"device": "cuda" if self.on_gpu else "cpu", "workers": self.slots(), **counts}


@contextmanager
def connect(options: Options, tasks: Collection[PlannedTask], say: Callable[[str], None]) -> Iterator[Cluster]:
    """A Ray that the caller has started is used as it is, and left running."""
    is_running = "ray" in sys.modules and sys.modules["ray"].is_initialized()
    capacity = None if is_running or options.cluster else local_capacity(options, tasks)
    with ExitStack() as stack:
        if capacity:
            if options.device == "auto" and torch_is_cpu_only() and allotted_gpus():
                say("note: this machine has a GPU, but the installed torch is a build without CUDA")
            stack.enter_context(local_ray(capacity.cpus, capacity.gpus))
            share = 100 * capacity.gpus // capacity.workers / 100 or 1  # rounded down, or the last would not fit
            yield Cluster(capacity.gpus > 0, options.threads, capacity.workers, False, say, gpu_share=share)
            return
        if not is_running:
            stack.enter_context(_joined(str(options.cluster)))
        yield replace(_existing(options, any(task.job.gpu for task in tasks), say), borrowed=is_running)


@contextmanager
def _joined(address: str) -> Iterator[None]:
    if "://" in address:
        raise StudyError(
            f"--address {address}: give the head's HOST:PORT or `auto`, from a node or by `ray job submit`"
        )
    host, colon, port = address.rpartition(":")
    with environment(QUIET):
        import ray

        try:
            if colon:  # Ray itself would keep trying for minutes
                socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
            ray.init(address, logging_level=logging.ERROR, runtime_env={"py_modules": _PACKAGES, "excludes": ["*.pyc"]})
        except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
            raise StudyError(f"cannot join a Ray cluster at {address}: {error}") from error
        try:
            yield
        finally:
            disconnect()


def _existing(options: Options, can_use_gpu: bool, say: Callable[[str], None]) -> Cluster:
    import ray

    total, autoscaled = ray.cluster_resources(), _has_autoscaler()
    cpus, gpus = int(total.get("CPU", 0)), int(total.get("GPU", 0))
    demanded = options.gpus or int(options.device == "cuda")
    on_gpu = can_use_gpu and options.device != "cpu" and options.gpus != 0 and bool(gpus or demanded)
    widest = max(node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"])
    lacking = None
    if demanded > gpus:
        lacking = f"{demanded} GPU"
    elif not on_gpu and (options.threads > widest or (options.cpus or 0) > cpus):
        lacking = f"{options.cpus or options.threads} CPU"
    if lacking and not autoscaled:
        raise StudyError(f"{lacking} asked for, and the cluster has {cpus} CPU and {gpus} GPU, with no autoscaler")
    if lacking:
        say(f"waiting for the autoscaler to provide {lacking}; the cluster has {cpus} CPU and {gpus} GPU")
    most = options.gpus if on_gpu else options.cpus and max(1, options.cpus // options.threads)
    return Cluster(on_gpu, options.threads, most, autoscaled, say)


def _has_autoscaler() -> bool:
    """Whether the cluster's configuration lists a kind of node that it could add."""
    import ray

    try:
        config = ray._private.state.state.get_cluster_config()
    except (AttributeError, ray.exceptions.RayError):
        return False
    alive = sum(node["Alive"] for node in ray.nodes())
    limits = [group.max_count for group in config.node_group_configs] if config else []
    return any(limit < 0 for limit in limits) or sum(limits) > alive
