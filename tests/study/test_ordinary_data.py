"""Right answers on graphs that are not clean citation graphs, from the files to the exported model."""

import io

import numpy as np
import pandas as pd
import pytest

import study
from dglmodels.data.splits import make_split
from study.export.cell import export
from study.export.predict import predictions_csv
from study.report.findings import warnings
from study.report.tables import study_tables
from tests.study.ordinary import links, measurements, save, trained

pytestmark = pytest.mark.usefixtures("one_thread")
Y = np.arange(600) % 3


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def predicted(results, graph, only=()):
    model, _, _ = export(results, list(only), None, results.folder / "model.safetensors")
    return pd.read_csv(io.StringIO(predictions_csv(model, graph, {}, None)))


def exported_accuracy(results, graph, y, only=()):
    test = make_split("random", y, None, 0).test
    return (predicted(results, graph, only).label.to_numpy()[test] == y[test]).mean()


def test_a_rare_class_is_found_with_a_metric_that_cares_for_it(rng, tmp_path):
    y = (np.arange(3000) % 30 == 0).astype(int)
    nodes = pd.DataFrame(rng.normal(size=(3000, 4)) + 0.7 * y[:, None]).add_prefix("m")
    graph = save(tmp_path / "graph", nodes.assign(label=np.where(y, "fraud", "ok")), links(y, rng, within=0))
    by_accuracy = trained(tmp_path, graph)
    assert any("hardly better than answering the majority class" in warning for warning in warnings(by_accuracy))
    assert "Majority class" in study_tables(by_accuracy)[0].header
    for metric, least in {"macro_f1": 0.54, "balanced_accuracy": 0.62, "average_precision": 0.09}.items():
        results = trained(tmp_path, graph, metric=metric, seeds=2)
        assert results.cells[f"test_{metric}"].mean() > least > results.cells[f"majority_test_{metric}"].mean()
        test = make_split("random", 1 - y, None, 0).test
        model, _, _ = export(results, [], 0, tmp_path / "model.safetensors")
        is_called = pd.read_csv(io.StringIO(predictions_csv(model, graph, {}, None))).label.to_numpy() == "fraud"
        assert is_called.any() and (is_called == y)[test].mean() == results.cells.test_accuracy[0]


def test_units_do_not_matter_and_an_exported_model_reads_new_rows_alike(rng, tmp_path):
    nodes = measurements(Y, rng, 1).assign(label=Y, plan=np.where(rng.random(600) < 0.1 + 0.4 * Y, "pro", "free"))
    nodes.loc[::7, "m1"] = np.nan
    other_units = nodes.assign(m0=1e8 * nodes.m0 + 1.6e9, m1=1e-4 * nodes.m1)
    edges = links(Y, rng, within=0.3)
    plain = trained(tmp_path, save(tmp_path / "plain", nodes, edges))
    results = trained(tmp_path, save(tmp_path / "units", other_units, edges))
    assert results.cells.test_accuracy[0] == pytest.approx(plain.cells.test_accuracy[0], abs=0.02)
    assert results.cells.test_accuracy[0] > 0.7
    # An outlier without edges would move any statistics that were taken anew.
    grown = pd.concat([other_units, other_units[:1].assign(m0=1e15, plan="new")], ignore_index=True)
    new = save(tmp_path / "new", grown.drop(columns="label").iloc[:, ::-1], edges)
    assert exported_accuracy(results, new, Y) == results.cells.test_accuracy[0]


def test_weights_are_used_and_can_be_turned_off(rng, tmp_path):
    edges = links(Y, rng, degree=10, within=0)
    edges["weight"] = np.where(Y[edges.source] == Y[edges.target], 1, 0.01)
    graph = save(tmp_path / "graph", measurements(Y, rng, 1.2).assign(label=Y), edges)
    results = trained(tmp_path, graph, grid={"data.edge_weights": [True, False]})
    used, ignored = results.cells.test_accuracy
    assert used > 0.9 and ignored < 0.7 and exported_accuracy(results, graph, Y) == used


def test_both_directions_are_kept_apart(rng, tmp_path):
    edges = links(Y, rng, degree=8, within=1)
    edges["target"] = (edges.target + 1) % 600
    graph = save(tmp_path / "graph", measurements(Y, rng, 2.5).assign(label=Y), edges)
    results = trained(tmp_path, graph, grid={"data.direction": ["undirected", "both"]})
    undirected, both = results.cells.test_accuracy
    assert both > 0.97 > 0.93 > undirected and exported_accuracy(results, graph, Y) == both


def test_a_graph_without_features_is_learnt_from_its_structure(rng, tmp_path):
    graph = save(tmp_path / "graph", pd.DataFrame({"label": Y}), links(Y, rng, degree=6, within=0.8))
    results = trained(tmp_path, graph)
    assert exported_accuracy(results, graph, Y) == results.cells.test_accuracy[0] > 0.9


def with_text(tmp_path, rng, y):
    x = rng.normal(size=(600, 6)).astype(np.float32)
    np.savez(tmp_path / "graph.npz", edges=links(Y, rng).to_numpy(), x=x, y=y(x), text=x + rng.normal(size=x.shape))
    return str(tmp_path / "graph.npz"), y(x), make_split("random", y(x), None, 0).test


METHODS = [
    ("supervised", {}),
    ("proxy_purifier", {"purifier.width": 32, "align.epochs": 60, "head.epochs": 150}),
    ("proxy_purifier", {"purifier.width": 16, "align.mode": "joint", "align.weight": 1}),
]


@pytest.mark.parametrize(("method", "params"), METHODS)
def test_several_labels_are_learnt_and_predicted(method, params, rng, tmp_path):
    graph, y, test = with_text(tmp_path, rng, lambda x: (x[:, :3] > 0.3).astype(np.int8))
    results = trained(tmp_path, {"path": graph, "task": "multilabel"}, params, method=method)
    answers = predicted(results, graph).filter(like="probability_").to_numpy()[test] > 0.5
    assert 2 * (answers * y[test]).sum() / (answers + y[test]).sum() == pytest.approx(results.cells.test_micro_f1[0])
    assert results.cells.test_micro_f1[0] > 0.8


@pytest.mark.parametrize(("method", "params"), METHODS)
def test_a_number_is_learnt_and_predicted_in_its_unit(method, params, rng, tmp_path):
    graph, y, test = with_text(tmp_path, rng, lambda x: 3e5 + 5e4 * (x[:, :1] + x[:, 1:2]))
    dataset, grid = {"path": graph, "task": "regression"}, {"backbone.weight_decay": [10, 0]}
    results = trained(tmp_path, dataset, params, method=method, metric="mae", grid=grid)
    best = results.cells.iloc[1]
    assert results.summary.best.tolist() == [False, True] and best.test_r2 > 0.85
    assert abs(predicted(results, graph).label.to_numpy() - y[:, 0])[test].mean() == pytest.approx(best.test_mae, 1e-3)


def test_a_search_minimises_an_error(rng, tmp_path):
    graph, _, _ = with_text(tmp_path, rng, lambda x: x[:, :1])
    search = {"trials": 3, "confirm_seeds": 1, "space": {"backbone.weight_decay": [10, 0, 3]}}
    cells = trained(tmp_path, {"path": graph, "task": "regression"}, metric="rmse", search=search).cells
    assert cells[cells.role == "winner"]["backbone.weight_decay"].tolist() == [0]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"method": "gdem"}, "the method gdem needs one class for each node, and the task is regression"),
        ({"metric": "accuracy"}, "whose task is regression: use r2, mae, rmse"),
        ({"params": {"data.split": "per_class"}}, "it needs one class for each node"),
    ],
)
def test_what_needs_classes_says_so_before_training(keys, message, rng, tmp_path):
    graph, _, _ = with_text(tmp_path, rng, lambda x: x[:, :1])
    with pytest.raises(study.StudyError, match=message):
        study.plan({"method": "supervised", "dataset": {"path": graph, "task": "regression"}} | keys)


def test_each_seed_takes_its_stored_split_and_an_untrained_class_is_named(rng, tmp_path):
    draw = rng.random((600, 3))
    masks = {"train": (draw < 0.5) & (Y != 2)[:, None], "val": (draw > 0.5) & (draw < 0.7), "test": draw > 0.7}
    arrays = {"edges": links(Y, rng).to_numpy(), "x": measurements(Y, rng, 1).to_numpy()}
    np.savez(tmp_path / "several.npz", **arrays, y=np.eye(3)[Y], **masks)
    np.savez(tmp_path / "second.npz", **arrays, y=Y[:, None], **{k: m[:, 1:2].astype("int8") for k, m in masks.items()})
    params = {"backbone.epochs": 9, "backbone.dropout": 0, "data.normalize": "none"}
    several, second = (
        trained(tmp_path, str(tmp_path / name), params, seeds=[4, 5]).cells for name in ("several.npz", "second.npz")
    )
    assert several.test_macro_f1[0] == second.test_macro_f1[0] and several.test_macro_f1[1] != second.test_macro_f1[1]
    notes = study.plan({"method": "supervised", "dataset": str(tmp_path / "several.npz")}).notes
    assert any("no training node has the class '2'" in note for note in notes)
