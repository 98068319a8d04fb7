"""What can be done with a stored model: analyses, export and prediction."""

import io
import json
import subprocess
import sys

import dgl
import numpy as np
import pandas as pd
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load, save_file

from dglmodels.classifier.model_file import DeployedModel
from dglmodels.data import demo
from dglmodels.data.demo import generate
from dglmodels.errors import DataError
from study import StudyError
from study.export.cell import export
from study.export.predict import predictions_csv
from tests.study.cases import save_graph
from tests.study.helpers import command, train_here, write_examples

DATA = demo.read()
SMALL = {"backbone.width": 16, "backbone.epochs": 30}
FROZEN = SMALL | {"purifier.width": 16, "align.epochs": 30, "head.epochs": 30}
GDEM = {"distill.nodes": 12, "distill.epochs": 30, "evaluate.epochs": 30, "evaluate.width": 16}


def trained(tmp_path, method, params, **keys):
    return train_here(
        {"name": "m", "method": method, "dataset": "demo", "seeds": 1, "params": params} | keys, tmp_path / "results"
    )


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("supervised", SMALL | {"backbone.model": "gat", "data.normalize": "standard"}),
        ("proxy_purifier", FROZEN | {"data.normalize": "rows"}),
        ("proxy_purifier", FROZEN | {"proxy.depth": 2, "proxy.width": 8, "purifier.depth": 3}),
        ("proxy_purifier", SMALL | {"proxy.depth": 0}),
        ("proxy_purifier", SMALL | {"align.mode": "joint", "align.classifier_input": "both"}),
        ("text_student", SMALL | {"teachers.epochs": 10}),
        ("gdem", GDEM | {"evaluate.model": "gprgnn"}),
    ],
)
def test_an_exported_model_gives_its_cells_scores(method, params, tmp_path):
    results = trained(tmp_path, method, params)
    path, _, _ = export(results, [], None, tmp_path / "model.safetensors")
    right = DeployedModel.load(path).predictions(DATA).argmax(1) == DATA.y
    assert [right[DATA.roles == role].mean() for role in (2, 3)] == [
        results.cells[f"{part}_accuracy"][0] for part in ("val", "test")
    ]


def test_a_fresh_process_labels_new_nodes_from_their_text_with_nothing_heavy_loaded(tmp_path):
    texts = [" ".join(f"word{index}" for index in np.flatnonzero(row)) for row in DATA.x]
    names, roles = np.array(["=SUM(A1)", "NA", "b", "c"]), np.array(["", "train", "val", "test"])
    nodes = pd.DataFrame(
        {"key": [f"n{i:03}" for i in range(600)], "label": names[DATA.y], "body": texts, "split": roles[DATA.roles]}
    )
    for folder, table in {
        "old": nodes,
        "new": pd.concat([nodes[::-1], nodes[:1].assign(key="fresh")])[["key", "body"]],
    }.items():
        (tmp_path / folder).mkdir()
        table.to_csv(tmp_path / folder / "nodes.csv", index=False)
        pd.DataFrame(nodes.key.to_numpy()[DATA.edges.T], columns=["source", "target"]).to_csv(
            tmp_path / folder / "edges.csv"
        )
    dataset = {"path": str(tmp_path / "old"), "id": "key", "text": "body"}
    results = trained(tmp_path, "supervised", SMALL, dataset=dataset, seeds=2, grid={"backbone.lr": [1e-6, 0.02]})
    assert "lr=0.02, seed 1" in command("export", "m", "--seed", 1, cwd=tmp_path)
    arguments = [sys.executable, "-X", "importtime", "-m", "study", "predict", "results/m/exports/m.safetensors", "new"]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()} & {
        "ray",
        "mlflow",
        "optuna",
        "transformers",
    }
    labels = pd.read_csv(io.StringIO(done.stdout), keep_default_na=False).set_index("id").label
    assert len(labels) == 601 and "'=SUM(A1)" in set(labels) and labels["fresh"]
    test = nodes[nodes.split == "test"]
    assert (labels[test.key].str.lstrip("'").to_numpy() == test.label).mean() == results.cells.test_accuracy.iloc[-1]


def test_a_distilled_graph_loads_with_numpy_or_dgl_alone(tmp_path):
    results = trained(tmp_path, "gdem", GDEM | {"distill.keep": "last"})
    stored = load(results.store.tensors(results.rows[0].cells[0]["distill"]))
    arrays = np.load(export(results, [], None, None)[0])
    assert all(np.array_equal(arrays[name], stored[name]) for name in ("adjacency", "x", "y")) and arrays["format"] == 1
    assert arrays["adjacency"].min() < 0 and json.loads(str(arrays["settings"]))["distill.nodes"] == 12
    (graph,), _ = dgl.load_graphs(str(export(results, [], None, tmp_path / "graph.bin")[0]))
    torch.testing.assert_close(
        dgl.ops.u_mul_e_sum(graph, graph.ndata["feat"], graph.edata["weight"]), stored["adjacency"] @ stored["x"]
    )
    with pytest.raises(StudyError, match=r"choose \.npz"):
        export(results, [], None, tmp_path / "graph.csv")


@pytest.mark.parametrize("normalize", ["rows", "standard"])
def test_the_documented_gcn_reaches_the_reported_score_on_an_exported_graph(normalize, tmp_path):
    data = generate(nodes=1500, edges=4000)
    real = save_graph(tmp_path / "real.npz", data=data)
    params = {"distill.nodes": 16, "distill.epochs": 50, "evaluate.epochs": 300, "data.normalize": normalize}
    results = trained(tmp_path, "gdem", params, dataset=real)
    export(results, [], None, tmp_path / "small.npz")
    write_examples(tmp_path, "condensation.md")
    printed = subprocess.check_output([sys.executable, "train_outside.py", "small.npz", real], cwd=tmp_path, text=True)
    reported = results.cells.test_accuracy.mean()
    assert reported > 0.6 and float(printed.split()[-1]) == pytest.approx(reported, abs=0.03)


def test_a_newer_or_foreign_model_file_is_refused(tmp_path):
    path, _, _ = export(trained(tmp_path, "supervised", SMALL), [], None, None)
    with safe_open(path, "pt") as file:
        about = json.loads(file.metadata()["model"])
    for metadata, message in (
        ({"model": json.dumps(about | {"format": 3})}, "format version 3"),
        (None, "not a .safetensors model"),
    ):
        save_file({}, tmp_path / "other.safetensors", metadata)
        with pytest.raises(DataError, match=message):
            DeployedModel.load(tmp_path / "other.safetensors")


def test_robustness_and_diagnostics_come_from_the_stored_model(tmp_path):
    plain = trained(tmp_path, "proxy_purifier", FROZEN).cells
    levels = {"feature_noise": [0, 0.1, 8], "edge_drop": [0, 1], "draws": 3}
    results = trained(tmp_path, "proxy_purifier", FROZEN | {"analysis.diagnostics": True}, robustness=levels)
    assert results.tally.tasks == {"robustness": 1, "diagnostics": 1}
    curves = {name: found[0] for name, found in results.curves(results.rows[0]).items()}
    noise, dropped = (curves[f"robustness/test_accuracy_under_{kind}"].y for kind in ("feature_noise", "edge_drop"))
    assert noise[0] == dropped[0] == pytest.approx(plain.test_accuracy[0])
    assert noise[2] < noise[1] - 0.2 and dropped[1] != dropped[0]
    for name in ("pc1_density", "text_pc1_density", "density_along_text_pc1"):
        assert np.trapezoid(curves[f"diagnostics/{name}"].y, curves[f"diagnostics/{name}"].x) == pytest.approx(
            1, abs=0.1
        )
    singular = np.linalg.svd(DATA.text - DATA.text.mean(0), compute_uv=False)
    assert results.cells.text_pc1_explained[0] == pytest.approx(singular[0] ** 2 / (singular**2).sum(), rel=1e-3)


def test_costs_are_measured_for_a_model_alone(tmp_path):
    results = trained(tmp_path, "proxy_purifier", FROZEN | {"analysis.cost": True}, seeds=2)
    cell = results.cells.iloc[0]
    assert cell.training_seconds == pytest.approx(cell.backbone_seconds + cell.align_seconds + cell.head_seconds)
    assert min(cell.latency_ms, cell.latency_ratio, cell.peak_memory_mb) > 0
    assert {results.store.get(key).place["members"] for key in results.store.keys()} == {1}  # noqa: SIM118


def test_the_inductive_setting_distils_from_training_nodes_alone(tmp_path):
    def distilled(x):
        np.savez(tmp_path / "graph.npz", edges=DATA.edges, x=x, y=DATA.y)
        params = GDEM | {"data.setting": "inductive", "distill.start": "perceptron"}
        results = trained(tmp_path, "gdem", params, dataset=str(tmp_path / "graph.npz"))
        return results.store.tensors(results.rows[0].cells[0]["distill"])

    from dglmodels.data.splits import make_split

    changed, split = DATA.x.copy(), make_split("random", DATA.y, None, 0)
    changed[split.test] = changed[split.val] = 0
    assert distilled(DATA.x) == distilled(changed)


def test_new_tables_are_read_with_the_trainings_decimal_mark_and_need_no_unused_text(tmp_path):
    nodes = pd.DataFrame(
        {"id": range(60), "label": ["few", "many"] * 30, "title": "a title", "count": ["2", "9.000"] * 30}
    )
    for folder, table in {"old": nodes, "new": nodes[["id", "count"]]}.items():
        (tmp_path / folder).mkdir()
        table.to_csv(tmp_path / folder / "nodes.tsv", sep="\t", index=False)
        (tmp_path / folder / "edges.csv").write_text("source,target\n0,2")
    dataset = {"path": str(tmp_path / "old"), "text": "title", "features": "count", "decimal": ","}
    results = trained(tmp_path, "supervised", SMALL | {"data.normalize": "standard"}, dataset=dataset)
    predicted = predictions_csv(export(results, [], None, None)[0], str(tmp_path / "new"), {}, None)
    assert pd.read_csv(io.StringIO(predicted)).label.tolist() == nodes.label.tolist()


def test_a_backbone_that_changed_since_training_is_refused(tmp_path):
    code = "import torch\nclass Net(torch.nn.Linear):\n  def forward(self, graph, x): return super().forward(x).relu()"
    (file := tmp_path / "net.py").write_text(code)
    model = export(trained(tmp_path, "supervised", SMALL | {"backbone.model": f"{file}:Net"}), [], None, None)[0]
    expected = predictions_csv(model, "demo", {}, file)
    file.write_text(code + ".clone()")
    with pytest.raises(StudyError, match="not the code that this model was trained with"):
        predictions_csv(model, "demo", {}, file)
    assert predictions_csv(model, "demo", {}, file, edited=True) == expected
    file.write_text(code + "\n  def __init__(self, a, b): super().__init__(a, b + 1)")
    with pytest.raises(StudyError, match="do not fit this backbone"):
        predictions_csv(model, "demo", {}, file, edited=True)
