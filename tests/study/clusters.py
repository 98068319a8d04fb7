"""Ray clusters on this machine, for a command to join."""

import json
import os
import secrets
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

import study
from study.store.store import Store


def unshare(*namespaces):
    words = ["unshare", *namespaces, *([] if os.geteuid() == 0 else ["--map-root-user"])]
    if not shutil.which("unshare") or subprocess.run([*words, "true"], capture_output=True).returncode:
        pytest.skip("needs namespaces")
    return words


def token():
    return {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(16)}


@contextmanager
def cluster(hidden, gpus=0, **environment):
    """Its nodes see empty folders in place of `hidden` and of this project's code."""
    root, access = Path(study.__file__).parents[1], token()
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        mounts = [
            shlex.join(["mount", "-t", "tmpfs", "none", str(path)])
            for path in (hidden, root / "study", root / "dglmodels")
        ]
        nodes = shlex.join(["exec", sys.executable, str(Path(__file__).with_name("cluster_nodes.py")), str(gpus)])
        with subprocess.Popen(
            [*unshare("--mount"), "sh", "-c", " && ".join([*mounts, nodes])],
            cwd=folder,
            env=os.environ | access | {"RAY_TMPDIR": folder, "STUDY_CACHE": folder} | environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            yield (
                process,
                access | {"RAY_ADDRESS": process.stdout.readline().strip(), "STUDY_CACHE": str(hidden / "cache")},
            )


def places(results):
    store = Store(results)
    return [record.place for key in store.keys() if (record := store.get(key))]  # noqa: SIM118


def beside_an_autoscaler(commands, cwd, version, node, most_nodes, status=0, **environment):
    """The commands' output, on a cluster that starts with no cores. With `most_nodes` 0 it has no autoscaler."""
    isolated = unshare("--net", "--pid", "--fork", "--mount-proc", "--kill-child")
    script = [sys.executable, Path(__file__).with_name("autoscaling_cluster.py"), version, json.dumps(node), most_nodes]
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        done = subprocess.run(
            [
                *isolated,
                *map(str, script),
                " && ".join(shlex.join([sys.executable, "-m", "study", *c]) for c in commands),
            ],
            cwd=cwd,
            env=os.environ | token() | {"RAY_TMPDIR": folder} | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
    assert done.returncode == status, done.stdout
    return done.stdout
