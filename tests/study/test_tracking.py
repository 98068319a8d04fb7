"""What MLflow holds of a study, and its database over the years."""

import sqlite3
from contextlib import closing
from importlib.resources import files

import mlflow
import pytest
from alembic import command as alembic
from alembic.config import Config

from study.report.publish import publish
from study.tracking.tracker import Tracker
from tests.study.helpers import mlflow_runs, toy, train_here

GRID = {"toy.x": [0.1, 0.3, 0.6]}


def mirrored(source, results):
    found, said = train_here(source, results), []
    publish(found)
    Tracker(found.store, found.store.create(), said.append).sync(found)
    return found, said


def test_the_parent_has_the_best_scores_and_the_best_run_is_tagged(tmp_path):
    results, said = mirrored(toy(grid=GRID, description="Which x?"), tmp_path)
    _, parent, children = mlflow_runs(tmp_path)
    assert not said and "Which x?" in parent.data.tags["mlflow.note.content"]
    assert parent.data.metrics["test_accuracy"] == pytest.approx(results.summary.test_accuracy_mean.max())
    assert [run.info.run_name for run in children if run.data.tags.get("study.best")] == ["x=0.3"]
    mirrored(toy(grid={"toy.x": [0.1, 0.6]}), tmp_path)
    client, parent, _ = mlflow_runs(tmp_path)
    tagged = client.search_runs([parent.info.experiment_id], "tags.`study.best` = 'true'")
    assert [run.info.run_name for run in tagged] == ["x=0.1"] and parent.data.metrics["val_accuracy"] < 0.89


def test_a_run_has_few_metrics_and_robustness_at_its_levels(tmp_path):
    params = {"backbone.epochs": 5, "backbone.width": 8, "align.epochs": 2, "head.epochs": 2, "purifier.width": 8}
    robustness = {"edge_drop": [0, 0.25, 0.5], "feature_noise": [0.1, 1], "draws": 1}
    source = toy(method="proxy_purifier", seeds=2, params=params, robustness=robustness)
    mirrored(source, tmp_path)
    client, _, (run,) = mlflow_runs(tmp_path)
    curve = client.get_metric_history(run.info.run_id, "curve/robustness/test_accuracy_under_edge_drop_percent")
    assert sorted(point.step for point in curve) == [0, 25, 50] and len(run.data.metrics) < 50


def test_the_folders_own_database_gets_the_runs_that_the_client_would_write(tmp_path, monkeypatch):
    (tmp_path / "faulty").touch()
    params = {"toy.fail_at": 0.6, "toy.log": str(tmp_path / "log")}
    steps = [toy(seeds=seeds, grid=GRID, params=params) for seeds in ([1, 2], [1, 2, 3], [0, 1, 2, 3])]

    def contents(uri=None):
        client, _, children = mlflow_runs(tmp_path / "results", uri=uri)
        return {
            run.info.run_name: (
                (run.info.status, run.info.end_time - run.info.start_time, run.info.user_id, run.data.params),
                {name: value for name, value in run.data.tags.items() if name != "mlflow.parentRunId"},
                sorted((name, repr(value)) for name, value in run.data.metrics.items()),
                {
                    name: sorted((p.step, repr(p.value)) for p in client.get_metric_history(run.info.run_id, name))
                    for name in run.data.metrics
                },
                run.info.artifact_uri.endswith(f"/{run.info.run_id}/artifacts"),
            )
            for run in children
        }

    monkeypatch.chdir(tmp_path)
    for source in [toy(seeds=[1], grid=GRID, params=params), *steps]:
        mirrored(source, tmp_path / "results")
        with monkeypatch.context() as patch:
            patch.setenv("MLFLOW_TRACKING_URI", uri := f"sqlite:///{tmp_path}/server.db")
            assert not mirrored(source, tmp_path / "results")[1]
        assert contents() == contents(uri)
    assert contents()["x=0.6"][0][0] == "FAILED"


def test_a_finished_study_opens_mlflow_only_if_something_has_changed(tmp_path, monkeypatch):
    results = train_here(toy(seeds=2), tmp_path)
    publish(results)
    tracker, updates = Tracker(results.store, results.store.create(), print), []
    sync = tracker.sync
    monkeypatch.setattr(tracker, "sync", lambda results: updates.append(1) or sync(results))

    def updates_after(change):
        change()
        updates.clear()
        tracker.sync_unless_current(results)
        tracker.sync_unless_current(results)
        return len(updates)

    assert updates_after(lambda: None) == 1
    assert updates_after(lambda: None) == 0
    assert updates_after(next(tmp_path.glob("mlartifacts/**/report.html")).unlink) == 1
    assert updates_after((tmp_path / "mlflow.db").unlink) == 1
    assert updates_after(lambda: monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "other")) == 1


def test_studies_can_share_an_experiment_of_any_name(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "/Users/team/graphs")
    for name in ("first", "second", "first"):
        mirrored(toy(name=name, grid=GRID), tmp_path)
    mirrored(toy(name="third", experiment="mine"), tmp_path)
    client = mlflow.MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    runs = {each.name: client.search_runs([each.experiment_id]) for each in client.search_experiments()}
    assert {name: len(found) for name, found in runs.items()} == {"/Users/team/graphs": 8, "mine": 2, "Default": 0}
    assert {run.data.tags["study.current"] for run in runs["/Users/team/graphs"]} == {"true"}


def test_an_older_database_is_migrated_with_a_backup_and_a_newer_one_is_left_alone(tmp_path):
    mirrored(toy(grid=GRID), tmp_path)
    client, parent, _ = mlflow_runs(tmp_path)
    client.set_tag(parent.info.run_id, "mine", "keep this")
    config = Config(str(files("mlflow.store.db_migrations") / "alembic.ini"))
    config.set_main_option("script_location", str(files("mlflow.store.db_migrations")))
    config.set_main_option("sqlalchemy.url", client.tracking_uri)
    alembic.downgrade(config, "-2")

    _, (note,) = mirrored(toy(grid=GRID, seeds=4), tmp_path)
    (backup,) = tmp_path.glob("mlflow.db.backup-*")
    _, parent, children = mlflow_runs(tmp_path)
    assert "was migrated" in note and backup.name in note and parent.data.tags["mine"] == "keep this"
    assert [run.data.metrics["seeds"] for run in children] == [4, 4, 4]

    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = 'future'")
    before = (tmp_path / "mlflow.db").read_bytes()
    assert "a newer MLflow wrote" in mirrored(toy(grid=GRID), tmp_path)[1][0]
    assert (tmp_path / "mlflow.db").read_bytes() == before
