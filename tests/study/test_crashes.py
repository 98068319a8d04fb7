"""The command under kills, signals and company, each time with a Ray of its own."""

import json
import os
import random
import signal
import time

import optuna
import pandas as pd
import psutil
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

import study
from study.search.journal import journal_path
from study.store.store import Store
from tests.study.helpers import command, is_alive, mlflow_runs, scores, start, toy, train_here, wait_for, write_study

pytestmark = pytest.mark.system

DESIGNS = {
    "grid": {"grid": {"toy.x": [0.1, 0.2, 0.3, 0.4, 0.5], "toy.n": [0, 1, 2, 3]}},
    "search": {"search": {"trials": 18, "batch": 4, "space": ["toy.x", "toy.n"]}},
}


def records(results):
    return {path.name: path.stat().st_mtime_ns for path in results.glob("store/tasks/*/*.json")}


def ray_processes(marker):
    """Those of the commands that the test started, found by a variable that they inherit."""
    found = []
    for process in psutil.process_iter():
        try:
            found += [process] * (process.environ().get("TEST_MARKER") == marker and is_alive(process))
        except psutil.Error:
            continue
    return found


@pytest.mark.parametrize("design", DESIGNS)
def test_kill_9_at_ten_random_moments_loses_nothing_and_repeats_nothing(design, tmp_path):
    source = toy(**DESIGNS[design], params={"toy.sleep": 0.06})
    file, results, rng = write_study(tmp_path / "toy.yaml", source), tmp_path / "results", random.Random(design)
    finished = {}
    for moment in range(10):
        process = start("run", file, cwd=tmp_path, TEST_MARKER=str(tmp_path))
        # Some moments fall in the start-up, most in the training, and the last while the results are written.
        enough = len(finished) + 1 if 3 <= moment < 8 else 63 if moment >= 8 else 0
        wait_for(lambda p=process, enough=enough: len(records(results)) >= enough or p.poll() is not None)
        time.sleep(rng.uniform(0, 0.15 if 3 <= moment < 8 else 3))
        process.kill()
        process.wait()
        assert records(results).items() >= finished.items()
        finished = records(results)
        if moment == 4:
            assert "its driver died" in command("status", "toy", cwd=tmp_path)
    command("run", file, cwd=tmp_path, TEST_MARKER=str(tmp_path))
    assert records(results).items() >= finished.items()
    expected = train_here(source | {"params": {}}, tmp_path / "undisturbed")
    pd.testing.assert_frame_equal(scores(study.load("toy", results).cells), scores(expected.cells))
    client, parent, children = mlflow_runs(results)
    assert len(children) == len(expected.rows) == len(client.search_runs([parent.info.experiment_id])) - 1
    logged = [len(client.get_metric_history(run.info.run_id, "seed/val_accuracy")) for run in children]
    assert sorted(logged) == sorted(len(row.cells) for row in expected.rows)
    if design == "search":
        storage = JournalStorage(JournalFileBackend(str(journal_path(results, "toy"))))
        states = [trial.state.name for trial in optuna.load_study(study_name=None, storage=storage).trials]
        assert len(states) == 18
        assert states == ["PRUNED" if row.pruned else "COMPLETE" for row in expected.with_role("trial")]
    wait_for(lambda: not ray_processes(str(tmp_path)), 60)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_keeps_what_has_finished_and_says_how_to_resume(number, status, tmp_path):
    file = write_study(tmp_path / "toy.yaml", toy(seeds=1, grid={"toy.sleep": [0, 600]}))
    process = start("run", file, "--only", "seed=0", cwd=tmp_path, TEST_MARKER=str(tmp_path))
    wait_for(lambda: len(records(tmp_path / "results")) == 2)
    if number == signal.SIGINT:
        assert "is already running" in command("run", file, cwd=tmp_path, status=2)
        assert "toy, revision 1: running" in command("status", "toy", cwd=tmp_path)
        assert "1 of 2 cells have no result yet" in command("report", "toy", cwd=tmp_path)
        os.killpg(process.pid, number)  # as a terminal does
    else:
        for member in [psutil.Process(process.pid), *ray_processes(str(tmp_path))]:  # as Slurm does
            member.send_signal(number)
    output = process.communicate(timeout=60)[0]
    assert process.returncode == status and "run the same command to resume" in output and "Traceback" not in output
    assert study.load("toy", tmp_path / "results").count("ok") == 1
    assert "interrupted" in command("list", cwd=tmp_path)
    assert f"To resume: study run {file} --only seed=0" in command("status", "toy", cwd=tmp_path)
    wait_for(lambda: not ray_processes(str(tmp_path)), 60)


def test_a_long_training_goes_on_from_its_checkpoint(tmp_path):
    source = {
        "name": "long",
        "method": "supervised",
        "dataset": "demo",
        "seeds": 1,
        "params": {"backbone.epochs": 1500},
    }
    file = write_study(tmp_path / "long.yaml", source)
    process = start("run", file, cwd=tmp_path, STUDY_CHECKPOINT_SECONDS="0.2")
    wait_for(lambda: list(tmp_path.glob("results/store/checkpoints/*.checkpoint")))
    process.kill()
    process.wait()
    (path,) = tmp_path.glob("results/store/checkpoints/*.checkpoint")
    # A mark in the loss log shows that the next run starts from this state, and not from the beginning.
    from safetensors.torch import load, save

    store = Store(tmp_path / "results")
    state = load(store.checkpoint(path.stem))
    state["0"][0, 0] = 42
    store.put_checkpoint(path.stem, save(state))
    command("run", file, cwd=tmp_path)
    assert store.get(path.stem).curves["loss"].y[0] == 42 and not path.exists()


def test_two_studies_start_together_in_a_new_folder_with_an_awkward_path(tmp_path):
    results = tmp_path / "späce %20 #1" / ("long " * 20).strip() / ("x" * 150)
    processes = []
    for name in ("één", "two words"):
        write_study(tmp_path / f"{name}.yaml", toy(name=name, grid={"toy.x": [0.1, 0.3]}))
        limits = {"SLURM_CPUS_PER_TASK": "1", "SLURM_MEM_PER_NODE": "4000", "SLURM_JOB_ID": "1", "LC_ALL": "C"}
        processes.append(
            start("run", f"{name}.yaml", "--results", results.relative_to(tmp_path), cwd=tmp_path, **limits)
        )
    for process in processes:
        output = process.communicate(timeout=240)[0]
        assert process.returncode == 0 and "warning: MLflow" not in output, output
    for name in ("één", "two words"):
        assert json.loads((results / name / "run.json").read_text())["hardware"]["cpus"] == 1
        assert len(mlflow_runs(str(results).replace("%", "%25").replace("#", "%23"), name)[2]) == 2
