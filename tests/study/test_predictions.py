"""Each node's answers: as a file, by class in the report, and for new nodes beside the training graph."""

import io

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import study
from study.export.cell import export
from study.export.predict import predictions_csv
from study.report.tables import study_tables
from tests.small import DATA, LABELS
from tests.study.cases import save_graph
from tests.study.helpers import command, toy, train_here, write_examples

pytestmark = pytest.mark.usefixtures("one_thread")
SMALL = {"backbone.width": 16, "backbone.epochs": 20}
METHODS = {
    "supervised": SMALL | {"data.split": "random"},
    "proxy_purifier": SMALL | {"purifier.width": 16, "align.epochs": 10, "head.epochs": 10},
    "gdem": {"distill.nodes": 12, "distill.epochs": 10, "evaluate.epochs": 20, "evaluate.width": 16},
}
CLASSES = np.array(["=sum", "b, c", "ü"])
BEST_EPOCH = """
import torch
from study import Method, Output, Stage

def fit(task):
    logits = torch.zeros(len(task.features), task.classes)
    scores = [task.score(logits.normal_()) for _ in range(20)]
    return Output(metrics={**max(scores, key=lambda each: each["val_accuracy"]), "tries": 20}, tensors={"w": logits})

def check(task):
    return Output(metrics={"inputs": len(task.inputs["fit"])})

METHOD = Method([], [Stage("fit", "fit"), Stage("check", "check", inputs=["fit"], analysis=True)])
"""


def trained(tmp_path, method, params, dataset="demo", **keys):
    source = {"name": "m", "method": method, "dataset": dataset, "seeds": 2, "params": params}
    return train_here(source | keys, tmp_path / "results")


def by_seed(frame, score, split="test"):
    return [score(nodes) for _, nodes in frame[frame.split == split].groupby("seed")]


def accuracy(nodes):
    return (nodes.label == nodes.predicted).mean()


def write_tables(folder, nodes, edges):
    folder.mkdir()
    nodes.to_csv(folder / "nodes.csv", index=False)
    edges.to_csv(folder / "edges.csv", index=False)
    return str(folder)


def shop(features=True):
    ids, rng = np.array([f"n{number}" for number in range(DATA.nodes)]), np.random.default_rng(0)
    nodes = pd.DataFrame({"id": ids, "label": CLASSES[DATA.y]})
    if features:
        nodes = nodes.assign(price=DATA.y + rng.normal(size=DATA.nodes), kind=rng.choice(["x", "y"], DATA.nodes))
    weights = rng.uniform(1, 50, DATA.edges.shape[1]).round(2)
    return nodes, pd.DataFrame({"source": ids[DATA.edges[0]], "target": ids[DATA.edges[1]], "weight": weights})


@pytest.mark.parametrize("method", METHODS)
def test_the_predictions_give_the_reported_scores_exactly(method, tmp_path):
    cells = trained(tmp_path, method, METHODS[method], metric="macro_f1").cells
    frame = study.predictions("m", results=tmp_path / "results", embeddings=True)
    assert list(frame)[:5] == ["id", "seed", "split", "label", "predicted"] and "embedding_0" in frame
    assert by_seed(frame, accuracy) == cells.test_accuracy.tolist()
    assert by_seed(frame, accuracy, "val") == cells.val_accuracy.tolist()

    def roc_auc(nodes):
        return metrics.roc_auc_score(nodes.label, nodes.filter(like="probability_"), multi_class="ovr")

    assert by_seed(frame, roc_auc) == pytest.approx(cells.test_roc_auc.tolist(), abs=1e-12)


def test_several_labels_and_numbers_are_predicted_too(tmp_path):
    graph = save_graph(tmp_path / "numbers.npz", LABELS["regression"])
    cells = trained(tmp_path, "supervised", SMALL, {"path": graph, "task": "regression"}).cells
    frame = study.predictions("m", results=tmp_path / "results")
    assert by_seed(frame, lambda nodes: (nodes.label - nodes.predicted).abs().mean()) == pytest.approx(cells.test_mae)

    graph = save_graph(tmp_path / "tags.npz", LABELS["multilabel"])
    results = trained(tmp_path, "supervised", SMALL, {"path": graph, "task": "multilabel"})
    frame = study.predictions("m", results=tmp_path / "results")
    assert by_seed(frame, accuracy) == results.cells.test_accuracy.tolist()
    (classes,) = [table for table in study_tables(results) if table.section == "Classes"]
    test = frame[frame.split == "test"]
    expected = metrics.f1_score(test.label.str.contains("1"), test.probability_1 > 0.5)
    assert classes.body[1][-1] == f"{100 * expected:.1f}"


def test_the_command_writes_a_chosen_configuration_and_the_report_counts_the_same_nodes(tmp_path):
    nodes, edges = shop()
    nodes.loc[:4, "label"] = None
    folder = write_tables(tmp_path / "shop", nodes, edges)
    results = trained(tmp_path, "supervised", SMALL, folder, grid={"backbone.lr": [1e-6, 0.05]})
    assert "lr=1e-06, 2 seeds" in command("predictions", "m", "--only", "backbone.lr=1e-6", "-o", "p.csv", cwd=tmp_path)
    frame = pd.read_csv(tmp_path / "p.csv")
    assert frame.id.tolist() == 2 * nodes.id.tolist() and set(frame.split[frame.label.isna()]) == {"none"}
    assert by_seed(frame, accuracy) == results.cells.test_accuracy[:2].tolist() and "'=sum" in set(frame.label)

    tables, test = {table.name: table for table in study_tables(results)}, frame[frame.split == "test"]
    matrix = [[int(count) for count in line[1:]] for line in tables["confusion_reference"].body]
    assert matrix == metrics.confusion_matrix(test.label, test.predicted).tolist()
    best = study.predictions("m", results=tmp_path / "results").query("split == 'test'")
    recalls = metrics.recall_score(best.label, best.predicted, average=None)
    assert [(line[0], line[3]) for line in tables["classes_best"].body] == [
        (name, f"{100 * recall:.1f}") for name, recall in zip(CLASSES, recalls)
    ]
    assert set(study.predictions("m", only={"seed": 1}, results=tmp_path / "results").seed) == {1}


def test_a_method_of_ones_own_needs_no_model_for_its_predictions(tmp_path):
    write_examples(tmp_path, "extending.md")
    (tmp_path / "best_epoch.py").write_text(BEST_EPOCH)
    for file in ("my_method.py", "best_epoch.py"):
        cells = trained(tmp_path, f"{tmp_path / file}:METHOD", {}).cells
        assert by_seed(study.predictions("m", results=tmp_path / "results"), accuracy) == cells.test_accuracy.tolist()
    assert set(cells.inputs) == {1}
    with pytest.raises(study.StudyError, match="has no embeddings"):
        study.predictions("m", results=tmp_path / "results", embeddings=True)
    train_here(toy(), tmp_path / "results")
    with pytest.raises(study.StudyError, match="has stored no predictions"):
        study.predictions("toy", results=tmp_path / "results")


@pytest.mark.parametrize(("features", "direction"), [(True, "undirected"), (True, "both"), (False, "undirected")])
def test_attached_nodes_get_the_answers_that_they_would_in_the_whole_graph(features, direction, tmp_path):
    nodes, edges = shop(features)
    new = nodes.id[-20:]
    touches_new = edges.source.isin(new) | edges.target.isin(new)
    whole = write_tables(tmp_path / "whole", nodes, edges)
    known = write_tables(tmp_path / "known", nodes[:-20], edges[~touches_new])
    added = write_tables(tmp_path / "added", nodes[-20:].drop(columns="label"), edges[touches_new])
    model, _, _ = export(trained(tmp_path, "supervised", SMALL | {"data.direction": direction}, known), [], None, None)
    expected = pd.read_csv(io.StringIO(predictions_csv(model, whole, {}, None)))[-20:].reset_index(drop=True)
    found = pd.read_csv(io.StringIO(predictions_csv(model, added, {}, None, attach_to=known)))
    pd.testing.assert_frame_equal(found, expected, atol=2e-4)
    with pytest.raises(study.StudyError, match="already has a node 'n0'"):
        predictions_csv(model, whole, {}, None, attach_to=known)


def test_studies_are_paired_only_where_data_splits_and_seeds_agree(tmp_path):
    graph = save_graph(tmp_path / "graph.npz", DATA.y)
    changes = {
        "first": {},
        "paired": {"seeds": 4, "params": SMALL | {"backbone.lr": 1e-6}},
        "later": {"seeds": [7, 8]},
        "drawn": {"params": SMALL | {"data.split": "random"}},
    }
    source = {"method": "supervised", "dataset": graph, "seeds": 3, "params": SMALL}
    cells = {
        name: train_here(source | keys | {"name": name}, tmp_path / "results").cells for name, keys in changes.items()
    }
    save_graph(tmp_path / "graph.npz", (DATA.y + 1) % 3)
    train_here(source | {"name": "first"}, tmp_path / "elsewhere")
    frame = study.compare(*changes, str(tmp_path / "elsewhere/first"), results=tmp_path / "results")
    assert frame.compared.tolist() == [
        "reference", "paired on 3 seeds", "unpaired: the seeds differ", "no: the splits differ", "no: the data differs",
    ]  # fmt: skip
    assert frame.difference[1] == pytest.approx((cells["paired"].test_accuracy - cells["first"].test_accuracy).mean())
    assert frame.difference[3:].isna().all()
    assert "paired on 3 seeds" in command("compare", "first", "paired", "-o", "table.tex", cwd=tmp_path)
    assert r"\toprule" in (tmp_path / "table.tex").read_text()
    assert "has no test_r2" in command("compare", "first", "paired", "--metric", "r2", cwd=tmp_path, status=2)
