"""Starting or joining Ray."""

from __future__ import annotations

import json
import logging
import math
import os
import socket
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from study.cluster.capacity import local_capacity, requested
from study.cluster.embedded import QUIET, disconnect, local_ray
from study.cluster.nodes import Cluster
from study.environment import environment
from study.errors import StudyError
from study.options import Options
from study.parcel import PlannedTask

_PACKAGES = [str(Path(__file__).parents[2] / package) for package in ("study", "dglmodels")]


def ray_is_running() -> bool:
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


@contextmanager
def connect(options: Options, tasks: Collection[PlannedTask], say: Callable[[str], None]) -> Iterator[Cluster]:
    """A Ray that the caller has started is used as it is, and left running."""
    if ray_is_running():
        yield replace(_existing(options, tasks, say), borrowed=True)
    elif options.cluster:
        with _joined(options.cluster):
            yield _existing(options, tasks, say)
    else:
        with _private(options, tasks, say) as cluster:
            yield cluster


@contextmanager
def _private(options: Options, tasks: Collection[PlannedTask], say: Callable[[str], None]) -> Iterator[Cluster]:
    request = requested(options, tasks)
    with local_ray(request.cpus, request.gpus):  # the GPUs are tried meanwhile, which takes as long
        capacity = local_capacity(options, tasks, request)
        if capacity.note:
            say(f"note: {capacity.note}")
        workers_on_each_gpu = capacity.gpu_workers // capacity.gpus if capacity.gpus else 1
        yield Cluster(
            threads=options.threads,
            may_use_gpus=capacity.gpus > 0,
            needs_gpus=capacity.gpus > 0,
            most_cpu_workers=capacity.cpu_workers,
            most_gpu_workers=capacity.gpu_workers,
            gpu_share=math.floor(100 / workers_on_each_gpu) / 100,  # rounded down, or the last would not fit
            say=say,
        )


@contextmanager
def _joined(address: str) -> Iterator[None]:
    if "://" in address:
        raise StudyError(
            f"--address {address}: give the head's HOST:PORT or `auto`, from a node or by `ray job submit`"
        )
    host, colon, port = address.rpartition(":")
    with environment(QUIET | {"RAY_OVERRIDE_JOB_RUNTIME_ENV": "1"}):
        import ray

        try:
            if colon:  # Ray itself would keep trying for minutes
                socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
            ray.init(address, logging_level=logging.ERROR, runtime_env=_runtime_env())
        except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
            raise StudyError(f"cannot join a Ray cluster at {address}: {error}") from error
        try:
            yield
        finally:
            disconnect()


def _runtime_env() -> dict[str, Any]:
    """Under `ray job submit` these keys replace the job's, so its modules are named again.

    Its `excludes` have been applied to its own files by now, and must not cut folders such as `data` from ours.
    """
    job = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")).get("runtime_env") or {}
    return {"py_modules": [*_PACKAGES, *job.get("py_modules", ())], "excludes": ["*.pyc"]}


def _existing(options: Options, tasks: Collection[PlannedTask], say: Callable[[str], None]) -> Cluster:
    import ray

    from study.cluster.autoscaler import has_autoscaler

    total = ray.cluster_resources()
    cpus, gpus = int(total.get("CPU", 0)), int(total.get("GPU", 0))
    may_use_gpus = options.device != "cpu" and options.gpus != 0
    on_gpu = may_use_gpus and bool(gpus or options.demanded_gpus) and any(task.gpu for task in tasks)
    widest = max(node["Resources"].get("CPU", 0) for node in ray.nodes() if node["Alive"])
    lacking = None
    if options.demanded_gpus > gpus:
        lacking = f"{options.demanded_gpus} GPU"
    elif tasks and not on_gpu and (options.threads > widest or (options.cpus or 0) > cpus):
        lacking = f"{options.cpus or options.threads} CPU"
    autoscaled = has_autoscaler(wait=lacking is not None)
    if lacking and not autoscaled:
        raise StudyError(f"{lacking} asked for, and the cluster has {cpus} CPU and {gpus} GPU, with no autoscaler")
    if lacking:
        say(f"waiting for the autoscaler to provide {lacking}; the cluster has {cpus} CPU and {gpus} GPU")
    return Cluster(
        threads=options.threads,
        may_use_gpus=may_use_gpus,
        needs_gpus=options.demanded_gpus > 0,
        most_cpu_workers=max(1, options.cpus // options.threads) if options.cpus else None,
        most_gpu_workers=options.gpus,
        autoscaled=autoscaled,
        say=say,
    )
