"""Whole runs through Ray Tune into MLflow. They share one Ray."""

import json
import shutil
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import dgl
import numpy as np
import pandas as pd
import psutil
import pytest
import torch

import study
from dglmodels.data.demo import generate
from dglmodels.text_embedding import SHARD, embed_to_file
from study.design.blueprint import Blueprint
from study.spec.study import load_study
from tests.encoders import WORDS, save_encoder
from tests.small import DATA
from tests.study.helpers import command, mlflow_runs, toy, train_here, wait_for, write_study
from tests.study.language_cases import save_text_graph

SWEEP = {
    "name": "sweep",
    "method": "proxy_purifier",
    "dataset": "demo",
    "seeds": 2,
    "params": {"backbone": {"width": 16, "epochs": 60}, "purifier.width": 16, "align.epochs": 20, "head.epochs": 20},
    "grid": {"align.kl_weight": [1e-4, 1e-2], "purifier.depth": [1, 2]},
}


@pytest.fixture(scope="module", autouse=True)
def shared_ray():
    with study.local_ray(cpus=2):
        yield


def test_ray_listens_on_loopback_only_and_has_no_api_server():
    family = psutil.Process().children(recursive=True)
    commands = [" ".join(process.cmdline()) for process in family]
    assert any("raylet" in line for line in commands)
    assert not any("dashboard/dashboard.py" in line for line in commands)
    sockets = [found for process in [psutil.Process(), *family] for found in process.net_connections("tcp")]
    addresses = {end.ip for found in sockets for end in (found.laddr, found.raddr) if end}
    assert addresses and addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def test_a_sweep_trains_each_task_once_and_then_only_what_is_new(tmp_path):
    results = study.run(SWEEP, results=tmp_path)
    cells, counts = pd.read_csv(tmp_path / "sweep/cells.csv"), json.loads((tmp_path / "sweep/run.json").read_text())
    assert list(cells)[:9] == [
        "dataset", "seed", "status", "align.kl_weight", "purifier.depth",
        "val_accuracy", "val_macro_f1", "test_accuracy", "test_macro_f1",
    ]  # fmt: skip
    assert (cells.status == "ok").all() and cells.backbone_test_accuracy.min() > 0.6
    assert [counts[name] for name in ("cells", "computed", "reused", "failed")] == [8, 8, 0, 0]
    assert counts["tasks"] == {"backbone": 2, "align": 8, "head": 8}

    client, parent, children = mlflow_runs(tmp_path, "sweep")
    (child,) = [run for run in children if run.info.run_name == "kl_weight=0.01, depth=2"]
    own = results.cells.query("`align.kl_weight` == 0.01 and `purifier.depth` == 2")
    assert len(children) == 4 and child.data.params["backbone.width"] == "16"
    assert [
        child.data.metrics[name] for name in ("test_accuracy", "test_accuracy_std", "param.align.kl_weight")
    ] == pytest.approx([own.test_accuracy.mean(), own.test_accuracy.std(), 0.01])
    assert len(client.get_metric_history(child.info.run_id, "curve/backbone/val_accuracy")) == 50
    assert {"report.html", "figures"} <= {file.path for file in client.list_artifacts(parent.info.run_id)}

    file = write_study(tmp_path / "sweep.yaml", SWEEP)
    code = f"import study, sys; counts = study.run({str(file)!r}, results={str(tmp_path)!r}).run\n"
    code += "print(counts['reused'], {'ray', 'torch'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "8 set()\n"

    wider = study.run(SWEEP, set={"seeds": 3, "purifier.depth": [1, 2, 3]}, results=tmp_path)
    assert wider.run["tasks"] == {"backbone": 1, "align": 10, "head": 10}
    _, same_parent, now = mlflow_runs(tmp_path, "sweep")
    assert same_parent.info.run_id == parent.info.run_id and len(now) == 6
    assert {run.info.run_id for run in children} < {run.info.run_id for run in now}
    own = wider.cells.query("`align.kl_weight` == 0.01 and `purifier.depth` == 2")
    by_seed = client.get_metric_history(child.info.run_id, "seed/test_accuracy")
    assert sorted((point.step, point.value) for point in by_seed) == list(zip(own.seed, own.test_accuracy))
    assert client.get_run(child.info.run_id).data.metrics["test_accuracy"] == pytest.approx(own.test_accuracy.mean())


def test_changing_test_labels_changes_no_choice_of_a_search_on_a_dgl_graph(tmp_path):
    def search(y):
        graph = dgl.graph(tuple(DATA.edges), num_nodes=DATA.nodes)
        masks = {f"{name}_mask": DATA.roles == role for role, name in enumerate(("train", "val", "test"), 1)}
        graph.ndata.update(
            {k: torch.tensor(v) for k, v in {"feat": DATA.x, "label": y, "text": DATA.text, **masks}.items()}
        )
        space = {"trials": 6, "batch": 4, "space": ["align.kl_weight", "head.lr"]}
        return SWEEP | {"dataset": graph, "grid": {}, "search": space}

    first = study.run(search(DATA.y), results=tmp_path).cells
    second = study.run(search(np.where(DATA.roles == 3, (DATA.y + 1) % 3, DATA.y)), results=tmp_path).cells
    chosen = [
        "role",
        "trial",
        "align.kl_weight",
        "head.lr",
        "best_epoch",
        "backbone_best_epoch",
        "val_accuracy",
        "val_macro_f1",
    ]
    pd.testing.assert_frame_equal(first[chosen], second[chosen])
    assert not first.test_accuracy.equals(second.test_accuracy)
    roles = [
        (run.data.tags["study.role"], any("test" in name for name in run.data.metrics))
        for run in mlflow_runs(tmp_path, "sweep")[2]
    ]
    pruned = second[second.status == "pruned"].trial.nunique()
    assert sorted(roles) == [
        ("base", True),
        *[("pruned", False)] * pruned,
        *[("trial", False)] * (6 - pruned),
        ("winner", True),
    ]


def test_raw_text_is_embedded_once_and_a_changed_encoder_is_noticed(tmp_path, capsys):
    texts = [" ".join(WORDS[3 + word] for word in np.flatnonzero(row)) for row in DATA.x]
    pd.DataFrame({"id": range(DATA.nodes), "label": DATA.y, "text": texts}).to_csv(tmp_path / "nodes.csv", index=False)
    pd.DataFrame(DATA.edges.T, columns=["source", "target"]).to_csv(tmp_path / "edges.csv", index=False)
    params = SWEEP["params"] | {"text.encoder": save_encoder(tmp_path / "encoder")}
    variants = {"compressed": {}, "on text": {"method": "supervised", "data.features": "text"}}
    source = SWEEP | {"dataset": str(tmp_path), "seeds": 1, "params": params, "grid": {}, "ablation": variants}
    assert study.run(source, results=tmp_path / "results").run["computed"] == 2
    assert "Embedding with encoder" in capsys.readouterr().err
    assert train_here(source | {"seeds": 2}, tmp_path / "results").tally.computed == 2
    assert "Embedding" not in capsys.readouterr().err
    save_encoder(tmp_path / "encoder", seed=1)
    assert study.plan(source, results=tmp_path / "results").stages["align"].missing == 1


def test_many_texts_are_embedded_by_the_workers_as_this_process_would(tmp_path, capsys):
    data, encoder = generate(nodes=SHARD + 100, classes=3, words=40), save_encoder(tmp_path / "encoder")
    texts = [" ".join(WORDS[3 + word] for word in np.flatnonzero(row)) for row in data.x]
    params = {"data.features": "text", "text.encoder": encoder, "backbone": {"width": 8, "epochs": 2}}
    graph = save_text_graph(tmp_path / "graph.npz", data=data, texts=texts)
    source = {"method": "supervised", "dataset": graph, "seeds": 1, "params": params}
    ((_, embedding),) = Blueprint(load_study(source), "float32").missing_embeddings()
    assert study.run(source, results=tmp_path / "results", precision="float32").count("ok") == 1
    said = "".join(capsys.readouterr())
    assert "on the workers, in 2 shards" in said and "could not embed" not in said
    embed_to_file(texts, embedding.encoder_config(), tmp_path / "here.npy")
    assert np.allclose(np.load(embedding.path), np.load(tmp_path / "here.npy"), atol=1e-5)


def test_failures_are_marked_and_only_transient_ones_are_tried_again(tmp_path, capsys):
    (tmp_path / "faulty").touch()
    params = {"toy.fail_at": 0.3, "toy.log": str(tmp_path / "log")}
    source = toy(seeds=2, params=params, grid={"toy.x": [0.3, 0.5], "toy.fault": ["raise", "disk", "memory", "die"]})
    results = study.run(source, results=tmp_path)
    errors = results.cells.query("status == 'failed'").set_index("toy.fault").error
    assert results.run["failed"] == 4 and errors["raise"] == "score: ValueError: the toy broke"
    assert (
        "lost 3 times" in errors["die"]
        and "out of memory on the CPU" in errors["memory"]
        and "No space" in errors["disk"]
    )
    said = capsys.readouterr().err
    assert said.count("ValueError: the toy broke") == 1 and 'toy.py", line' in said
    assert results.best["demo"].coordinates["toy.x"] == 0.5
    assert results.summary.query("failed > 0").val_accuracy_mean.isna().all()
    assert sorted(run.info.status for run in mlflow_runs(tmp_path)[2]) == ["FAILED"] * 4 + ["FINISHED"] * 4

    (tmp_path / "faulty").unlink()
    counts = study.run(source, results=tmp_path).run
    assert (counts["computed"], counts["failed"]) == (3, 1)
    assert "1 failed" in command(
        "run", write_study(tmp_path / "toy.yaml", source), "--results", ".", cwd=tmp_path, status=1
    )
    assert study.run(source, results=tmp_path, retry_failed=True).run["failed"] == 0
    children = mlflow_runs(tmp_path)[2]
    assert all(run.info.status == "FINISHED" and run.data.metrics["val_accuracy"] > 0.8 for run in children)


def test_a_store_that_cannot_be_written_stops_the_run_and_frees_the_workers(tmp_path):
    import ray

    (tmp_path / "store").mkdir()
    (tmp_path / "store/tasks").touch()
    with pytest.raises(study.RunError, match="the same command goes on from there"):
        study.run(toy(), results=tmp_path)
    wait_for(lambda: ray.available_resources().get("CPU") == 2)
    (tmp_path / "store/tasks").unlink()
    assert train_here(toy(), tmp_path).tally.computed == 3


def test_mlflow_is_rebuilt_follows_a_move_and_keeps_revisions_apart(tmp_path):
    source, results = toy(grid={"toy.x": [0.1, 0.3]}), tmp_path / "first"
    train_here(source, results)
    study.run(source, results=results)
    client, parent, _ = mlflow_runs(results)
    client.delete_experiment(parent.info.experiment_id)

    def zero_all_but_the_header(database):
        content = database.read_bytes()
        database.write_bytes(content[:100].ljust(len(content), b"\0"))

    for damage in (lambda db: None, Path.unlink, lambda db: db.write_text("not a database"), zero_all_but_the_header):
        damage(results / "mlflow.db")
        study.run(source, results=results)
        assert len(mlflow_runs(results)[2]) == 2

    results = shutil.move(results, tmp_path / "moved ü")
    study.run(source, results=results)
    client, parent, children = mlflow_runs(results)
    assert parent.info.artifact_uri in [path.parent.as_uri() for path in results.glob("mlartifacts/**/report.html")]
    assert len(children) == 2 and not (tmp_path / "first").exists()
    (set_aside,) = client.search_experiments(filter_string="name LIKE 'toy (before a move%'")
    assert len(client.search_runs([set_aside.experiment_id])) == 3

    results = shutil.move(results, tmp_path / "first")
    study.run(source, set={"toy.x": [0.3], "seeds": 2}, results=results)
    client, parent, (child,) = mlflow_runs(results)
    assert parent.info.experiment_id == set_aside.experiment_id
    assert len(client.get_metric_history(child.info.run_id, "seed/val_accuracy")) == 2
    assert len(client.search_runs([parent.info.experiment_id])) == 5  # two parents, and two runs of the first revision


def test_a_server_that_is_down_loses_nothing_and_credentials_stay_secret(tmp_path, monkeypatch, capfd):
    with closing(socket.create_server(("127.0.0.1", 0))) as probe:
        port = probe.getsockname()[1]
    uri = f"http://ada:s3cr%40t@127.0.0.1:{port}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    source = toy(grid={"toy.x": [0.1, 0.3]})
    assert study.run(source, results=tmp_path / "results").run["computed"] == 6
    said = "".join(capfd.readouterr())
    assert "the next run will catch up" in said and "s3cr" not in said

    arguments = ["--backend-store-uri", f"sqlite:///{tmp_path}/server.db", "--port", str(port), "--workers", "1"]
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    monkeypatch.setenv("MLFLOW_MODEL_CATALOG_URI", "")
    server = psutil.Popen(
        [sys.executable, "-m", "mlflow", "server", *arguments], cwd=tmp_path, stderr=subprocess.DEVNULL
    )
    try:
        wait_for(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
        study.run(source, results=tmp_path / "results")
        client, parent, children = mlflow_runs(None, uri=uri)
        assert len(children) == 2 and "report.html" in [file.path for file in client.list_artifacts(parent.info.run_id)]
    finally:
        for process in [server, *server.children(recursive=True)]:
            process.kill()
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"s3cr" in path.read_bytes()]


def test_tunes_own_tools_show_what_each_worker_trained(tmp_path):
    from ray import tune

    results = study.run(toy(params={"toy.x": 0.25}), results=tmp_path)
    steps = pd.concat(tune.ExperimentAnalysis(results.folder / "tune").trial_dataframes.values())
    scoring = steps[steps.stage == "score"]
    assert scoring.tasks.sum() == 3 and set(scoring["params/toy.x"]) == {0.25} and not list(steps.filter(like="test_"))
    mean = np.average(scoring["metrics/val_accuracy"], weights=scoring.tasks)
    assert mean == pytest.approx(results.cells.val_accuracy.mean())


def test_a_gpu_that_is_not_there_is_refused(tmp_path):
    if torch.cuda.is_available():
        pytest.skip("there is one")
    with pytest.raises(study.StudyError, match="1 GPU asked for, and the cluster has 2 CPU and 0 GPU"):
        study.run(toy(), results=tmp_path, device="cuda")
    assert "2 GPUs asked for, and this machine gives this process no GPU" in command(
        "run", "demo", "--gpus", 2, cwd=tmp_path, status=2
    )
