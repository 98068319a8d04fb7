"""An existing cluster with no shared file system, and array jobs."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import study
from tests.small import DATA
from tests.study.clusters import beside_an_autoscaler, cluster, places
from tests.study.helpers import command, mlflow_runs, scores, start, toy, train_here, wait_for, write_study

pytestmark = pytest.mark.system

TOY_CODE = Path(__file__).with_name("toy.py").read_text()


def test_code_and_data_reach_the_nodes_and_a_lost_nodes_work_runs_elsewhere(tmp_path):
    np.savez(tmp_path / "graph.npz", edges=DATA.edges, x=DATA.x, y=DATA.y)
    (tmp_path / "pace.py").write_text("SECONDS = 0.3")
    own = TOY_CODE.replace('time.sleep(toy["sleep"])', "time.sleep(__import__('pace').SECONDS)")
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


def test_a_jobs_own_excludes_and_modules_are_kept_apart_from_ours(tmp_path):
    """`ray job submit` uploads the job's files, and then passes its settings in this variable."""
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab/lab_tools.py").write_text("PAUSE = 0")
    archive = shutil.make_archive(tmp_path / "lab", "zip", tmp_path, "lab")
    job = {"runtime_env": {"excludes": ["data", "*.csv"], "py_modules": [f"file://{archive}"], "env_vars": {"A": "0"}}}
    work = tmp_path / "work"
    work.mkdir()
    check = f"assert os.environ['A'] == '0' and os.system('{sys.executable} -c \"import lab_tools\"') == 0"
    (work / "own.py").write_text(TOY_CODE.replace('time.sleep(toy["sleep"])', check))
    write_study(work / "toy.yaml", toy(method="own.py:METHOD"))
    with cluster(work) as (_, access):
        output = command("run", "toy.yaml", cwd=work, RAY_JOB_CONFIG_JSON_ENV_VAR=json.dumps(job), **access)
    assert "3 computed" in output


@pytest.mark.parametrize("version", [1, 2])
def test_a_cluster_scales_from_zero_and_grows(version, tmp_path):
    grid = {"toy.x": [i / 10 for i in range(8)]}
    write_study(tmp_path / "toy.yaml", toy(seeds=4, params={"toy.sleep": 0.5}, grid=grid))
    output = beside_an_autoscaler([["run", "toy.yaml"]], tmp_path, version, {"CPU": 1}, most_nodes=2)
    assert "waiting for the autoscaler to provide 1 CPU" in output and "32 computed" in output
    assert len({place["node"] for place in places(tmp_path / "results")}) == 2


def test_a_cluster_that_cannot_grow_is_refused_and_not_waited_for(tmp_path):
    run = [["run", "demo", "--device", "cuda"]]
    assert "with no autoscaler" in beside_an_autoscaler(run, tmp_path, 1, {"CPU": 1}, most_nodes=0, status=2)
    output = beside_an_autoscaler(run, tmp_path, 2, {"CPU": 1}, most_nodes=1, status=1)
    assert "no node has {'GPU': 1}, and the autoscaler is adding none" in output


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
