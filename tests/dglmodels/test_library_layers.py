"""DGL's and PyG's layers, stacked by name. The reference is the same layer on the library's own kernels."""

import pkgutil
import re
from pathlib import Path

import dgl
import pytest
import torch

from dglmodels.adapters.runner import as_on_a_gpu
from dglmodels.backbones.build import build_backbone
from dglmodels.backbones.custom.checks import model_problems
from dglmodels.backbones.custom.inspection import facts_of
from dglmodels.backbones.custom.trials import dgl_call_without_gpu, fault_of_layer
from dglmodels.kernels import hardware
from dglmodels.nn.members import Members
from dglmodels.nn.runtime import Runtime
from tests.simulated_gpu.cuda import simulated_gpu
from tests.small import CPU, backbone_params, close, problem

pytestmark = [pytest.mark.filterwarnings("ignore:lambda_max"), pytest.mark.usefixtures("as_on_a_large_graph")]
GUIDE = (Path(__file__).parents[2] / "docs" / "own-models.md").read_text(encoding="utf-8")
REQUIRED = {
    **dict.fromkeys(["k", "K", "num_layers", "n_steps", "prop_step", "layer", "filter_size"], 2),
    "alpha": 0.1,
    "hidden_d": 8,
    "alp": 0,
    "lam": 1,
    "delta": 1.0,
    "aggregators": ["mean", "max"],
    "scalers": ["identity"],
}


def listed(library):
    (row,) = re.findall(rf"^\| `{library}` \|(.*)", GUIDE, re.M)
    return [f"{library}.{name}" for name in re.findall(r"`([A-Z]\w+)`", row)]


DGL_CASES = [
    *((name, {}) for name in listed("dgl.nn")),
    *(("dgl.nn.SAGEConv", {"aggregator_type": kind}) for kind in ("gcn", "pool", "lstm")),
    *(("dgl.nn.GINConv", {"aggregator_type": kind}) for kind in ("sum", "max")),
    *((f"dgl.nn.{name}", {"num_heads": 4}) for name in ("GATConv", "GATv2Conv", "DotGatConv")),
    ("dgl.nn.SGConv", {"k": 3, "cached": True}),
]
EDITS_ITS_GRAPH = "dgl.nn.TWIRLSConv"
DGL_CASES_FOR_A_GPU = [case for case in DGL_CASES if case[0] != EDITS_ITS_GRAPH]
PYG_CASES = [
    *((name, {}) for name in listed("torch_geometric.nn")),
    *((f"torch_geometric.nn.{name}", {"heads": 4}) for name in ("GATConv", "GATv2Conv", "TransformerConv")),
    ("torch_geometric.nn.GATConv", {"heads": 3, "concat": False}),
    ("torch_geometric.nn.SAGEConv", {"aggr": "max"}),
    ("torch_geometric.nn.GCNConv", {"improved": True, "cached": True}),
]


def params_of(name, args=None, **more):
    required = facts_of(pkgutil.resolve_name(name)).constructor.required
    args = {key: value for key, value in REQUIRED.items() if key in required} | (args or {})
    return backbone_params(name, dropout=0, **{f"args.{key}": value for key, value in args.items()}, **more)


def outputs_and_gradients(params, device=CPU, is_fast=None):
    net, small = build_backbone(Runtime(Members([0], device=device)), 40, 16, params), problem(device=device)
    runners = [layer.runner for layer in net.layers]
    for runner in runners:
        runner.is_fast = False if is_fast is False else runner.is_fast
    outputs = net(small.graph, small.x)
    gradients = torch.autograd.grad(outputs.sin().sum(), list(net.parameters()), materialize_grads=True)
    assert is_fast is None or all(runner.is_fast is is_fast for runner in runners)
    return outputs.detach().cpu(), torch.cat([gradient.flatten() for gradient in gradients]).cpu()


def assert_same(found, expected):
    close(found[0], expected[0], 1e-4)
    close(found[1], expected[1], 1e-4)


@pytest.mark.parametrize(("name", "args"), DGL_CASES + PYG_CASES)
def test_the_fast_path_gives_the_librarys_outputs_and_gradients(name, args):
    params = params_of(name, args, residual=True, norm="layer")
    assert_same(outputs_and_gradients(params, is_fast=True), outputs_and_gradients(params, is_fast=False))


def test_a_layer_that_edits_its_graph_is_known_to_need_the_cpu():
    assert dgl_call_without_gpu(params_of(EDITS_ITS_GRAPH), 40) == "remove_self_loop"


@pytest.mark.parametrize(("name", "args"), DGL_CASES_FOR_A_GPU)
def test_dgls_layers_run_on_a_device_that_dgl_cannot_use(name, args, monkeypatch):
    monkeypatch.setattr(dgl.backend, "copy_to", torch.Tensor.to)  # DGL's own knows only `cpu` and `cuda`
    params = params_of(name, args)
    expected = outputs_and_gradients(params, is_fast=False)
    assert dgl_call_without_gpu(params, 40) is None and not as_on_a_gpu.get()
    with simulated_gpu():
        found = outputs_and_gradients(params, hardware.gpu_device())
    assert_same(found, expected)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize(("name", "args"), DGL_CASES_FOR_A_GPU + PYG_CASES)
def test_layers_run_on_a_real_gpu(name, args):
    params = params_of(name, args)
    expected = outputs_and_gradients(params, is_fast=False)
    assert_same(outputs_and_gradients(params, hardware.gpu_device()), expected)


@pytest.mark.parametrize("name", sorted(set(dgl.nn.pytorch.conv.__all__) - {name[7:] for name in listed("dgl.nn")}))
def test_every_other_convolution_of_dgl_is_refused(name):
    params = params_of(f"dgl.nn.{name}")
    problems = list(model_problems("backbone", params, facts_of(getattr(dgl.nn, name)), 16))
    assert problems or fault_of_layer(params, 16)
