"""An existing cluster with no shared file system, and array jobs."""

import os
import secrets
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import study
from study.cluster import resources
from study.store.store import Store
from tests.small import DATA
from tests.study.helpers import command, mlflow_runs, scores, start, toy, train_here, wait_for, write_study

UNSHARE = ["unshare", "--mount", *["--map-root-user"] * (os.geteuid() != 0)]


@contextmanager
def cluster(hidden, gpus=0):
    """Its nodes see empty folders in place of `hidden` and of this project's code."""
    if not shutil.which("unshare") or subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("needs mount namespaces")
    root, access = Path(study.__file__).parents[1], {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(16)}
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        mounts = [
            shlex.join(["mount", "-t", "tmpfs", "none", str(path)])
            for path in (hidden, root / "study", root / "dglmodels")
        ]
        nodes = shlex.join(["exec", sys.executable, str(Path(__file__).with_name("cluster_nodes.py")), str(gpus)])
        with subprocess.Popen(
            [*UNSHARE, "sh", "-c", " && ".join([*mounts, nodes])],
            cwd=folder,
            env=os.environ | access | {"RAY_TMPDIR": folder},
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


def test_code_and_data_reach_the_nodes_and_a_lost_nodes_work_runs_elsewhere(tmp_path):
    np.savez(tmp_path / "graph.npz", edges=DATA.edges, x=DATA.x, y=DATA.y)
    (tmp_path / "pace.py").write_text("SECONDS = 0.3")
    own = (
        Path(__file__)
        .with_name("toy.py")
        .read_text()
        .replace('time.sleep(toy["sleep"])', "time.sleep(__import__('pace').SECONDS)")
    )
    (tmp_path / "own.py").write_text(f"import pace\n{own}")
    variants = {"own": {"method": "own.py:METHOD"}, "gcn": {"method": "supervised", "backbone.epochs": 5}}
    source = {"dataset": "graph.npz", "seeds": 4, "grid": {"toy.x": [i / 10 for i in range(8)]}, "ablation": variants}
    write_study(tmp_path / "spread.yaml", source)
    results = tmp_path / "results"
    with cluster(tmp_path) as (nodes, access):
        assert command("doctor", cwd=tmp_path, **access).count("  ok") == 2
        assert "1 GPU asked for, and the cluster has 2 CPU and 0 GPU" in command(
            "run", "demo", "--gpus", 1, "--results", "other", cwd=tmp_path, status=2, **access
        )
        driver = start("run", "spread.yaml", cwd=tmp_path, **access)
        wait_for(lambda: len({place["node"] for place in places(results)}) == 2 or driver.poll() is not None)
        print(file=nodes.stdin, flush=True)
        assert nodes.stdout.readline() == "killed\n" and len(places(results)) < 40
        output = driver.communicate(timeout=240)[0]
    assert driver.returncode == 0, output
    found = study.load("spread", results)
    assert found.run["tasks"] == {"prepare": 4, "score": 32, "backbone": 4}
    assert len(found.cells) == 36 and (found.cells.status == "ok").all()


def test_packs_are_placed_on_all_four_declared_gpus(tmp_path):
    write_study(
        tmp_path / "toy.yaml", toy(seeds=8, params={"toy.sleep": 0.5}, grid={"toy.x": [i / 10 for i in range(6)]})
    )
    with cluster(tmp_path, gpus=2) as (_, access):
        command("run", "toy.yaml", cwd=tmp_path, **access)
    assert len({(place["node"], *place["gpus"]) for place in places(tmp_path / "results") if place["gpus"]}) == 4


def test_an_address_where_nothing_listens_is_refused(tmp_path):
    assert "cannot join a Ray cluster at 127.0.0.1:1" in command(
        "run", "demo", "--address", "127.0.0.1:1", cwd=tmp_path, status=2
    )


def test_slices_in_folders_of_their_own_merge_into_the_whole_study(tmp_path):
    source = toy(grid={"toy.x": [0.1, 0.3], "toy.n": [1, 2]})
    file, whole = write_study(tmp_path / "toy.yaml", source), train_here(source, tmp_path / "whole")
    for folder, only in {
        "a": {"toy.x": 0.3},
        "b": {"toy.x": 0.1, "seed": [0, 2]},
        "c": {"toy.x": 0.1, "seed": 1},
    }.items():
        part = train_here(source, tmp_path / folder, only=list(only.items()))
        assert set(part.cells["toy.x"]) == {only["toy.x"]}
    assert "has 12 cells" in command("merge", "a", "b", "c", cwd=tmp_path)
    pd.testing.assert_frame_equal(scores(study.load("toy", tmp_path / "results").summary), scores(whole.summary))
    assert len(mlflow_runs(tmp_path / "results")[2]) == 4
    assert "0 computed, 6 reused" in command("run", file, "--only", "toy.n=2", cwd=tmp_path)
    assert len(pd.read_csv(tmp_path / "results/toy/cells.csv")) == 12


def test_a_slurm_job_keeps_to_its_share(monkeypatch):
    for name, value in {"SLURM_JOB_ID": "7", "SLURM_CPUS_PER_TASK": "1", "SLURM_MEM_PER_CPU": "2048"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert (resources.allotted_cpus(), resources.allotted_memory(), resources.allotted_gpus()) == (1, 2 << 30, 0)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,3")
    assert resources.allotted_gpus() == 2


@pytest.mark.parametrize(
    ("gpus", "cpus", "params", "workers"),
    [
        ("0", 16, {}, 4),
        ("0", 6, {}, 3),
        ("0", 1, {}, 1),
        ("0,1", 16, {}, 2),
        ("0", 16, {"analysis.cost": True}, 1),
        ("0", 16, {"backbone.width": 8192}, 1),
    ],
)
def test_only_small_untimed_tasks_share_a_lone_gpu(monkeypatch, tmp_path, gpus, cpus, params, workers):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", gpus)
    monkeypatch.setattr(resources, "torch_is_cpu_only", lambda: False)
    monkeypatch.setattr(resources, "allotted_memory", lambda: 64 << 30)
    plan = study.plan({"method": "supervised", "dataset": "demo", "params": params}, results=tmp_path, cpus=cpus)
    assert (plan.on_gpu, plan.workers) == (True, workers)


def test_ray_still_tells_a_clusters_configuration():
    import ray._private.state

    assert callable(ray._private.state.state.get_cluster_config)
