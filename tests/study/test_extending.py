"""Users' own code. The examples come from the guide, as they are printed there."""

import subprocess
import sys

import pytest

import study
from tests.study.helpers import command, train_here, write_examples

WEIGHTED = """
import torch
import dgl
from sizes import HIDDEN

class Net(torch.nn.Module):
    def __init__(self, in_features, out_features):
        super().__init__()
        self.first = torch.nn.Linear(in_features, HIDDEN)
        self.conv = dgl.nn.GraphConv(HIDDEN, out_features, norm="none")

    def forward(self, graph, features, edge_weight=None):
        return self.conv(graph, self.first(features).relu(), edge_weight=edge_weight)
"""


@pytest.fixture(autouse=True)
def examples(tmp_path, monkeypatch):
    write_examples(tmp_path, "extending.md", "own-models.md")
    monkeypatch.chdir(tmp_path)


@pytest.mark.system
def test_the_guides_backbone_trains_exports_and_predicts(tmp_path):
    assert any("packs of one" in note for note in study.plan("gatv2.yaml").notes)
    assert "8 computed" in command("run", "gatv2.yaml", cwd=tmp_path)
    results = study.load("gatv2")
    assert results.run["tasks"] == {"backbone": 4, "align": 4, "head": 4}
    assert results.cells.test_accuracy.min() > 0.5 and results.cells.test_accuracy.nunique() > 2
    command("export", "gatv2", "-o", "own.safetensors", cwd=tmp_path)
    assert "--backbone" in command("predict", "own.safetensors", "demo", cwd=tmp_path, status=2)
    assert (
        len(command("predict", "own.safetensors", "demo", "--backbone", "my_net.py", cwd=tmp_path).splitlines()) == 601
    )


def test_the_guides_method_shares_its_first_stage_and_can_be_searched(tmp_path):
    results = train_here("smoothing.yaml", tmp_path / "results")
    assert results.tally.tasks == {"smooth": 2, "classify": 8}
    assert results.cells.query("`smooth.hops` == 2").test_accuracy.min() > 0.7
    source = {
        "method": "my_method.py:METHOD",
        "dataset": "demo",
        "seeds": 1,
        "search": {"trials": 4, "space": ["smooth.hops"]},
    }
    assert train_here(source, tmp_path / "results").with_role("winner")[0].is_complete
    assert "Rounds of smoothing" in command("params", "my_method.py:METHOD", cwd=tmp_path)


def test_a_method_on_the_shared_loop_has_curves_robustness_and_export(tmp_path):
    results = train_here("consistent.yaml", tmp_path / "results", precision="float32")
    assert results.tally.tasks == {"backbone": 4, "robustness": 4} and results.cells.test_accuracy.min() > 0.6
    curves = results.store.get(results.rows[1].cells[0]["backbone"]).curves
    assert curves["gap_loss"].y[-1] > 0 and {"labels_loss", "loss", "val_accuracy"} <= curves.keys()
    command("export", "consistent", "-o", "model.safetensors", cwd=tmp_path)
    assert len(command("predict", "model.safetensors", "demo", cwd=tmp_path).splitlines()) == 601


def test_the_guides_rival_shares_a_table_with_a_baseline(tmp_path):
    means = train_here("rivals.yaml", tmp_path / "results").cells.groupby("method").test_accuracy.mean()
    assert means["class_means.py:METHOD"] > means["random"] > 0.2


def test_a_weighted_backbone_evaluates_gdem_and_an_edit_beside_it_retrains_only_that(tmp_path):
    (tmp_path / "net.py").write_text(WEIGHTED)
    params = {"evaluate.model": "net.py:Net", "evaluate.epochs": 40, "distill.nodes": 12, "distill.epochs": 20}
    source, shapes = {"method": "gdem", "dataset": "demo", "seeds": 1, "params": params}, []
    for hidden in (16, 32):
        (tmp_path / "sizes.py").write_text(f"HIDDEN = {hidden}")
        results = train_here(source, tmp_path / "results")
        shapes.append(f'"shape":[{hidden},200]'.encode() in results.store.tensors(results.rows[0].cells[0]["evaluate"]))
    assert results.tally.tasks == {"evaluate": 1} and shapes == [True, True] and results.rows[0].is_complete
    unweighted = train_here(source | {"params": params | {"evaluate.model": "my_net.py:MyNet"}}, tmp_path / "results")
    assert "MyNet.forward must take edge_weight" in unweighted.cells.error[0]


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ("def smooth(task):", "def smooth(task)", r"my_method.py:\d+: expected ':'"),
        ("import torch", "import torhc", r'my_method.py", line 2.*torhc'),
        ('"classify", reads=["fit"]', '"classify", reads=["fitt"]', "reads 'fitt', which is no parameter"),
        ('"classify", reads=["fit"],', '"classify",', "no stage reads the parameter 'fit.lr'"),
        ("def classify", "def clasify", "defines no classify"),
    ],
)
def test_a_broken_method_file_is_refused_with_its_own_error(before, after, message, tmp_path):
    file = tmp_path / "my_method.py"
    file.write_text(file.read_text().replace(before, after))
    with pytest.raises(study.StudyError, match=f"(?s){message}"):
        study.plan("smoothing.yaml")


@pytest.mark.parametrize(("file", "old", "new"), [("gatv2.yaml", "MyNet", "Other"), ("gatv2.yaml", "my_net", "gone")])
def test_a_backbone_that_is_not_there_is_refused_before_anything_trains(file, old, new, tmp_path):
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    with pytest.raises(study.StudyError, match=new):
        study.plan(file)


def test_a_stage_gets_only_what_it_declares(tmp_path):
    file = tmp_path / "my_method.py"
    file.write_text(file.read_text().replace('data=["edges", "features"]', 'data=["features"]'))
    cell = train_here("smoothing.yaml", tmp_path / "results").rows[-1].cell_results[0]
    assert "its `data` must list 'edges'" in cell.error
    assert cell.traceback.splitlines()[1].startswith(f'  File "{file}"')


@pytest.mark.parametrize("line", ["breakpoint()", "1 / 0"])
def test_debug_stops_in_the_users_module(line, tmp_path):
    file = tmp_path / "my_net.py"
    file.write_text(file.read_text().replace("        hidden = self", f"        {line}\n        hidden = self"))
    arguments = [sys.executable, "-m", "study", "run", "gatv2.yaml", "--debug"]
    done = subprocess.run(arguments, input="p features.shape\nq\n", capture_output=True, text=True)
    assert "my_net.py" in done.stdout and "torch.Size([600, 200])" in done.stdout and done.returncode == 1
    assert not (tmp_path / "results").exists()
