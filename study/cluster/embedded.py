"""A private Ray on this machine: on loopback, behind a random token, and contacting nothing outside."""

from __future__ import annotations

import gc
import logging
import os
import secrets
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from dglmodels.garbage_collection import collection_paused
from study.cluster.allotment import allotted_cpus, allotted_memory
from study.environment import environment
from study.scratch import SHORT_ROOT, scratch_folder

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
    "RAY_SCHEDULER_EVENTS": "0",  # an autoscaler at its limit would print a line for each waiting worker, every update
    "MLFLOW_DISABLE_TELEMETRY": "true",
}
_PRIVATE = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
# Huge pages spare most of the page faults of a large graph's tensors.
_HUGE_PAGES = {"GLIBC_TUNABLES": os.environ.get("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")}
# Tune's workers cannot use the processes that Ray would start ahead, one for each core.
_NO_IDLE_WORKERS = {"RAY_prestart_worker_first_driver": "0"}


@contextmanager
def _without_outside_contact() -> Iterator[None]:
    """Ray's API server asks cloud metadata addresses whatever the settings say, and nothing here needs it."""
    from ray._private import node, ray_constants

    before = node.Node.start_api_server, ray_constants.ENABLE_RAY_CLUSTER
    node.Node.start_api_server = lambda *args, **kwargs: None  # type: ignore[method-assign]
    ray_constants.ENABLE_RAY_CLUSTER = False  # it is read on import, which the caller may have done long ago
    try:
        yield
    finally:
        node.Node.start_api_server, ray_constants.ENABLE_RAY_CLUSTER = before  # type: ignore[method-assign]


@contextmanager
def local_ray(cpus: int | None = None, gpus: int | None = None) -> Iterator[None]:
    """Start Ray for the block. Studies that run inside share it, and so can a Tuner of your own."""
    # Ray's sockets lie in its folder, and a socket's path may have about 100 bytes.
    root = None if len(tempfile.gettempdir().encode()) < 20 else SHORT_ROOT
    with (
        scratch_folder("ray-", root) as folder,
        environment(QUIET | _PRIVATE | _HUGE_PAGES | _NO_IDLE_WORKERS),
        _without_outside_contact(),
    ):
        import ray

        tune_import = threading.Thread(target=import_module, args=["ray.tune"])
        tune_import.start()  # starting Ray is mostly waiting for its processes
        try:
            ray.init(
                address="local",
                num_cpus=cpus or allotted_cpus(),
                num_gpus=gpus,
                object_store_memory=_object_store_bytes(),
                include_dashboard=False,
                logging_level=logging.ERROR,
                _temp_dir=str(folder),
            )
            tune_import.join()
            yield
        finally:
            tune_import.join()
            disconnect()


def disconnect() -> None:
    """Ray ends the whole process if another thread frees one of its handles while it shuts down."""
    import ray

    gc.collect()
    with collection_paused():
        ray.shutdown()


def _object_store_bytes() -> int:
    """A share of what is allotted, which under Slurm is less than Ray would see. Past /dev/shm, Ray uses the disk."""
    shared = shutil.disk_usage("/dev/shm").free if os.path.isdir("/dev/shm") else 0  # noqa: PTH112
    return int(max(min(0.3 * allotted_memory(), max(0.9 * shared, 2 << 30), 64 << 30), 100 << 20))
