"""Models from outside in whole studies. The examples come from the guides, as they are printed there."""

import json
import re
import shlex
import subprocess
import sys

import pytest

import study
from study.design.blueprint import Blueprint
from study.in_process import run_packed
from study.options import WorkerOptions
from study.spec.study import load_study
from study.usercode.saved_classes import name_of_class
from tests import simulated_gpu as simulation
from tests.simulated_gpu.cuda import simulated_gpu
from tests.study.cases import assert_same_losses, run
from tests.study.helpers import command, guide, train_here, write_examples, write_study

pytestmark = pytest.mark.usefixtures("one_thread")
ON_THE_HOST = """
import dgl, torch
class Loops(torch.nn.Linear):
    def __init__(self, inputs, outputs): super().__init__(inputs, outputs)
    def forward(self, graph, x): return dgl.ops.copy_u_mean(dgl.add_self_loop(graph), super().forward(x))
class Ones(Loops):
    def forward(self, graph, x): return torch.nn.Linear.forward(self, x * torch.ones(x.shape[1]))
"""


@pytest.fixture(autouse=True)
def examples(tmp_path, monkeypatch):
    write_examples(tmp_path, "own-models.md", "kit.md", "tutorial-own-layer.md")
    (tmp_path / "host.py").write_text(ON_THE_HOST)
    monkeypatch.chdir(tmp_path)


def supervised(model, **params):
    backbone = {"model": model, "width": 16, "epochs": 10} | params
    return {"name": "own", "method": "supervised", "dataset": "demo", "seeds": 1, "params": {"backbone": backbone}}


def cells(source, may_use_gpu=False):
    return Blueprint(load_study(source), "float32", may_use_gpu=lambda: may_use_gpu).design_cells()


def test_layers_by_name_train_export_and_predict_without_a_file(tmp_path):
    assert train_here("layers.yaml", tmp_path / "results").cells.test_accuracy.min() > 0.5
    command("export", "layers", "--only", "variant=GATv2", "-o", "model.safetensors", cwd=tmp_path)
    assert len(command("predict", "model.safetensors", "demo", cwd=tmp_path).splitlines()) == 601


def test_an_installed_model_trains_on_samples(tmp_path):
    args = {"args.hidden_channels": 16, "args.num_layers": 2}
    source = supervised("torch_geometric.nn:GraphSAGE", batch_size=32, fanout=3, head=False, lr=0.02, **args)
    assert train_here(source, tmp_path / "results").cells.test_accuracy[0] > 0.6


@pytest.mark.parametrize(
    ("model", "params", "message"),
    [
        ("my_net.py:MyNet", {"args.haeds": 2}, r"args.haeds: .* no such argument.*heads"),
        ("my_net.py:MyNet", {"args.in_features": 2}, "gets this from the data"),
        ("gated:GatedConv", {"stacked": True, "args.gate_with": 2}, "gate_width"),
        ("dgl.nn.GATv2Conv", {"args.heads": 2}, "num_heads"),
        ("dgl.nn.GATv2Conv", {"args.num_heads": 3}, "16 outputs cannot be shared among 3 heads"),
        ("dgl.nn.SAGEConv", {"args.aggregator_type": "maen"}, "cannot be stacked.*maen"),
        ("dgl.nn.APPNPConv", {}, "needs backbone.args.k, backbone.args.alpha"),
        ("dgl.nn.GatConv", {}, "GATConv"),
        ("dgl.nn.RelGraphConv", {"args.num_rels": 2}, "needs etypes"),
        ("torch_geometric.nn.GCNConv", {"args.improve": True}, "improved"),
        ("torch_geometric.nn.GraphSAGE", {}, "Write torch_geometric.nn:GraphSAGE"),
        ("nowhere.nets:Net", {}, "no module nowhere.nets"),
        ("difference.py:Difference", {}, "set backbone.stacked: true"),
        ("mixed_hops.py:MixedHops", {"args.strat": 1}, "start"),
    ],
)
def test_a_model_that_cannot_be_built_is_refused_before_training(model, params, message):
    with pytest.raises(study.StudyError, match=message):
        study.plan(supervised(model, **params))


def test_models_on_the_kit_are_packed_and_captured_with_the_same_results(tmp_path):
    planned = cells("kit.yaml")
    alone, packed = run(planned), run(planned, width=8)
    assert_same_losses(packed, alone)
    assert {record.place["members"] for record in packed.values()} == {3}
    assert min(record.metrics["test_accuracy"] for record in packed.values()) > 0.6
    failures = []
    with simulated_gpu() as gpu:
        replayed = run_packed(planned, WorkerOptions(device="cuda", precision="float32"), failures.append)
    assert len(gpu.graphs) == 2 and not failures
    assert_same_losses(replayed, alone)


@pytest.mark.parametrize("source", ["base.yaml", "layers.yaml"])
def test_ordinary_layers_train_on_a_gpu_as_on_a_cpu(source):
    planned = cells(source)[::3]
    with simulated_gpu():
        found = run(planned, device="cuda")
    assert {record.device for record in found.values()} == {"meta"}
    assert_same_losses(found, run(planned), 2e-3)


def test_a_model_that_cannot_run_on_a_gpu_is_named_and_uses_the_cpu():
    blueprint = Blueprint(load_study(supervised("host.py:Loops")), "float32", may_use_gpu=lambda: True)
    assert not blueprint.design_cells()[0].tasks[0].gpu
    assert any("CPU cores" in note and "add_self_loop" in note for note in blueprint.notes)
    with simulated_gpu():
        (record,) = run(cells(supervised("host.py:Ones")), device="cuda").values()
    assert record.device == "cpu"


def test_a_notebooks_class_is_named_by_its_code_and_all_that_it_uses():
    def name(activation="relu", scale=2, before=""):
        cell = f"{before}import torch\nSCALE = {scale}\ndef activate(x): return SCALE * x.{activation}()\n"
        cell += "class Net(torch.nn.Linear):\n    def forward(self, graph, x): return activate(super().forward(x))"
        cell += "\n    def prior(self): return torch.ones(self.classes)"
        exec(cell, namespace := {"__name__": "__main__"})
        return name_of_class(namespace["Net"])

    assert name() == name(before="\n\n") and len({name(), name("tanh"), name(scale=3)}) == 3


@pytest.mark.system
def test_a_whole_run_puts_each_model_where_it_can_train(tmp_path):
    models = ["my_net.py:MyNet", "torch_geometric.nn.GATConv", "host.py:Loops"]
    source = supervised(None) | {"params": {"backbone.width": 16, "backbone.epochs": 5}}
    write_study(tmp_path / "own.yaml", source | {"grid": {"backbone.model": models}})
    output = command("run", "own.yaml", cwd=tmp_path, CUDA_VISIBLE_DEVICES="0", **simulation.environment())
    assert output.count("trains on the CPU cores") == 1
    hardware = json.loads((tmp_path / "results" / "own" / "run.json").read_text())["hardware"]
    assert hardware["stage_devices"] == {"backbone": {"meta": 2, "cpu": 1}}


@pytest.mark.system
def test_a_scripts_class_trains_once_and_predicts(tmp_path):
    script = tmp_path / "script.py"

    def computed(text):
        script.write_text(text)
        subprocess.run([sys.executable, script], check=True, capture_output=True)
        results = study.load("sage")
        assert results.cells.test_accuracy.min() > 0.6
        return results.run["tasks"]

    text = script.read_text()
    assert computed(text) == {"backbone": 2}
    assert computed(f"# Its lines have moved.\n{text}") == {}
    command("export", "sage", "-o", "model.safetensors", cwd=tmp_path)
    predict = ["predict", "model.safetensors", "demo"]
    advice = command(*predict, cwd=tmp_path, status=2).split()[-2:]
    assert len(command(*predict, *advice, cwd=tmp_path).splitlines()) == 601


@pytest.mark.system
def test_the_second_tutorial_runs_as_printed(tmp_path):
    for line in re.findall(r"^study (.*)", guide("tutorial-own-layer.md"), re.M):
        command(*shlex.split(line), cwd=tmp_path)
    weight, parts, fair = map(study.load, ["weight", "parts", "fair"])
    assert weight.cells.test_accuracy.nunique() > 3 and parts.run["tasks"] == {"backbone": 3}
    assert "agreement" in (tmp_path / "results" / "weight" / "report.html").read_text(encoding="utf-8")
    assert [row.is_complete for row in fair.with_role("winner")] == [True] * 3
    assert len((tmp_path / "labels.csv").read_text().splitlines()) == 601
