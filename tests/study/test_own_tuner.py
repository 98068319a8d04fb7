"""`study.trainable` under Ray Tune's own schedulers and searchers."""

import os

import mlflow
import pytest
from ray import tune
from ray.air.integrations.mlflow import MLflowLoggerCallback
from ray.tune.schedulers import ASHAScheduler, PopulationBasedTraining
from ray.tune.search.optuna import OptunaSearch

import study
from tests.study.cases import ALIGN, BACKBONE, GDEM, NARROW
from tests.study.helpers import train_here

# Each method's settings, and a learning rate of the stage that reports.
METHODS = {
    "supervised": (BACKBONE, "backbone.lr"),
    "proxy_purifier": (ALIGN, "align.lr"),
    "gdem": (NARROW | GDEM, "evaluate.lr"),
}
every_method = pytest.mark.parametrize("method", METHODS)


@pytest.fixture(scope="module")
def ray_here():
    with study.local_ray():
        yield


def trainable_of(method, graph):
    return study.trainable(method, precision="float32", report_every=5, dataset=graph, seeds=2, **METHODS[method][0])


def fit(method, graph, folder, space, callbacks=None, **tuning):
    tuning = {"metric": "val_accuracy", "mode": "max", "reuse_actors": True} | tuning
    results = tune.Tuner(
        trainable_of(method, graph),
        param_space=space,
        tune_config=tune.TuneConfig(**tuning),
        run_config=tune.RunConfig(storage_path=str(folder), verbose=0, callbacks=callbacks),
    ).fit()
    assert not results.errors
    return results


@every_method
def test_steps_and_a_checkpoint_come_to_the_studys_own_result(method, graph, tmp_path, one_thread):
    trainable = trainable_of(method, graph)
    first, second = trainable({}), trainable({})
    reports = [first.step(), first.step()]
    first.save_checkpoint(tmp_path)
    second.load_checkpoint(tmp_path)
    reports += [second.step(), second.step()]
    assert [(report["epoch"], report["done"]) for report in reports] == [
        (5, False),
        (10, False),
        (15, False),
        (20, True),
    ]
    assert not [name for report in reports for name in report if "test" in name]
    source = {"method": method, "dataset": graph, "seeds": 2, "params": METHODS[method][0]}
    cells = train_here(source, tmp_path, precision="float32").cells
    assert reports[-1]["val_accuracy"] == pytest.approx(cells.val_accuracy.mean())
    assert reports[-1]["best_epoch"] == cells.best_epoch.mean()


def test_a_checkpoint_gives_its_weights_to_other_settings_of_the_same_sizes(graph, tmp_path, one_thread):
    trainable = study.trainable("supervised", report_every=10, dataset=graph, **{"backbone.epochs": 30})
    donor = trainable({"backbone.lr": 0.05, "backbone.width": 16})
    learnt = donor.step()["val_accuracy"]
    donor.save_checkpoint(tmp_path)
    scores = {}
    for width in (16, 8):
        heir = trainable({"backbone.lr": 1e-9, "backbone.width": width})
        heir.load_checkpoint(tmp_path)
        scores[width] = heir.step()["val_accuracy"]
    assert scores[8] < learnt <= scores[16]


@pytest.mark.system
@every_method
def test_asha_stops_poor_trials(method, graph, tmp_path, ray_here):
    space = {METHODS[method][1]: tune.grid_search([0.05, 1e-8, 1e-9, 30])}
    metric, mode = ("align_loss", "min") if method == "proxy_purifier" else ("val_accuracy", "max")
    asha = ASHAScheduler(time_attr="epoch", max_t=20, grace_period=15, reduction_factor=2)
    results = fit(method, graph, tmp_path, space, scheduler=asha, max_concurrent_trials=1, metric=metric, mode=mode)
    epochs = [result.metrics["epoch"] for result in results]
    assert max(epochs) == 20 and min(epochs) < 20 and results.get_best_result().checkpoint


@pytest.mark.system
@every_method
def test_population_based_training_hands_on_checkpoints(method, graph, tmp_path, ray_here):
    rate = METHODS[method][1]
    mutations = {rate: tune.loguniform(1e-3, 1e-1)}
    pbt = PopulationBasedTraining("epoch", perturbation_interval=5, hyperparam_mutations=mutations, synch=True)
    results = fit(method, graph, tmp_path, {rate: tune.grid_search([1e-9, 0.02])}, scheduler=pbt)
    assert [result.metrics["epoch"] for result in results] == [20, 20]
    assert {result.config[rate] for result in results} != {1e-9, 0.02}
    assert any(result.metrics["iterations_since_restore"] < 4 for result in results)


@pytest.mark.system
@every_method
def test_optuna_searches_and_mlflow_logs_each_step(method, graph, tmp_path, ray_here, monkeypatch):
    uri = f"sqlite:///{tmp_path}/mlflow.db"
    monkeypatch.setattr(os, "environ", os.environ.copy())  # Tune's callback sets MLflow's variables for good
    client = mlflow.MlflowClient(uri)
    experiment = client.create_experiment("own", artifact_location=str(tmp_path / "artifacts"))
    space, logger = {METHODS[method][1]: tune.loguniform(1e-3, 1e-1)}, MLflowLoggerCallback(uri, experiment_name="own")
    fit(method, graph, tmp_path, space, [logger], search_alg=OptunaSearch(seed=0), num_samples=3)
    runs = client.search_runs([experiment])
    assert [len(client.get_metric_history(run.info.run_id, "val_accuracy")) for run in runs] == [4, 4, 4]
