"""Each backbone against DGL's layers or its formula, and the contract that all of them keep."""

import inspect
from dataclasses import fields, replace
from importlib import import_module
from math import comb

import dgl
import numpy as np
import pytest
import torch

from dglmodels.backbones import model_module
from dglmodels.backbones.build import build_backbone
from dglmodels.backbones.cobformer.partition import Partition
from dglmodels.backbones.layered import StackConfig
from dglmodels.backbones.registry import BACKBONES
from dglmodels.backbones.section import BackboneSection
from dglmodels.classifier.config import FitConfig
from dglmodels.classifier.fit import fit
from dglmodels.classifier.model import Classifier, Head
from dglmodels.classifier.predictor import Predictor
from dglmodels.classifier.stored import load_predictor
from dglmodels.condensation.spec import EVALUATOR
from dglmodels.data.demo import generate
from dglmodels.data.graph import build
from dglmodels.nn.features import feature_rows
from dglmodels.nn.graph import DenseGraph, Graph
from dglmodels.spec.params import Param
from dglmodels.training.loop import Trainer
from tests.small import DATA, backbone_params, close, dense_smoothing, problem, runtime

X = torch.tensor(DATA.x)
GRAPH = dgl.to_bidirected(dgl.graph(tuple(DATA.edges), num_nodes=DATA.nodes))
LOOPED = dgl.add_self_loop(GRAPH)


class OwnNet(torch.nn.Module):
    def __init__(self, in_features, out_features):
        super().__init__()
        self.conv, self.norm = (
            dgl.nn.GraphConv(in_features, out_features, norm="none"),
            torch.nn.BatchNorm1d(in_features),
        )

    def forward(self, graph, x, edge_weight=None):
        return self.conv(graph, torch.dropout(self.norm(x), 0.2, self.training), edge_weight=edge_weight)


def trained(settings, small, dtype=torch.float32):
    pack = runtime(dtype=dtype)
    net = Classifier(build_backbone(pack, 40, 16, settings), Head(pack, 16, 3, settings["dropout"]))
    (history,) = fit(Trainer(pack), net, small, FitConfig.of(settings))
    return net, history


def backbone(model, outputs=16, **changes):
    net = build_backbone(runtime(), 40, outputs, backbone_params(model, **changes)).eval()
    with torch.no_grad():
        for parameter in net.parameters():  # biases start at 0, where a mistake would hide
            parameter += 0.1 * torch.randn(parameter.shape, generator=torch.Generator().manual_seed(1))
    return net


def as_dgl(model, layer):
    """DGL's layer with our weights in place of its own, so that gradients reach ours. Also its graph."""
    if model == "gcn":
        theirs, graph = dgl.nn.GraphConv(*layer.linear.weight.shape[1:]), LOOPED
        weights = {"weight": layer.linear.weight[0], "bias": layer.bias[0, 0]}
    elif model == "sage":
        theirs, graph = dgl.nn.SAGEConv(*layer.own.weight.shape[1:], "mean"), GRAPH
        weights = {"fc_self.weight": layer.own.weight[0].T, "fc_self.bias": layer.own.bias[0, 0]}
        weights["fc_neigh.weight"] = layer.neighbors.weight[0].T
    elif model == "gat":
        theirs, graph = dgl.nn.GATConv(layer.linear.weight.shape[1], 4, 4), LOOPED
        weights = {"fc.weight": layer.linear.weight[0].T, "bias": layer.bias[0, 0]}
        weights |= {"attn_l": layer.attention[..., 0], "attn_r": layer.attention[..., 1]}
    else:
        mlp = torch.nn.Sequential(
            torch.nn.Linear(*layer.first.weight.shape[1:]), torch.nn.ReLU(), torch.nn.Linear(16, 16)
        )
        theirs, graph = dgl.nn.GINConv(mlp, "sum"), GRAPH
        weights = {"apply_func.0.weight": layer.first.weight[0].T, "apply_func.0.bias": layer.bias[0, 0]}
        weights |= {"apply_func.2.weight": layer.second.weight[0].T, "apply_func.2.bias": layer.second.bias[0, 0]}
    return lambda h: torch.func.functional_call(theirs, weights, (graph, h)).flatten(1)


@pytest.mark.parametrize("model", ["gcn", "sage", "gat", "gin"])
def test_outputs_and_gradients_equal_dgls_layers(model):
    net = backbone(model)
    first, second = (as_dgl(model, layer) for layer in net.layers)
    ours, theirs = net(GRAPH, X)[0], second(first(X).relu())
    close(ours, theirs)
    for mine, expected in zip(
        *(torch.autograd.grad(out.sin().sum(), list(net.parameters())) for out in (ours, theirs))
    ):
        close(mine, expected)


def perceptron(net):
    first, second = net.layers
    return (X @ first.weight[0] + first.bias[0]).relu() @ second.weight[0] + second.bias[0]


def test_sgc_equals_dgls():
    net = backbone("sgc")
    weights = {"fc.weight": net.linear.weight[0].T, "fc.bias": net.bias[0, 0]}
    close(net(GRAPH, X)[0], torch.func.functional_call(dgl.nn.SGConv(40, 16, k=3), weights, (LOOPED, X)))


def test_appnp_equals_dgls():
    net = backbone("appnp")
    close(net(GRAPH, X)[0], dgl.nn.APPNPConv(3, 0.1)(LOOPED, perceptron(net)))


@pytest.mark.parametrize("order", [1, 2, 3, 5])
def test_chebnet_equals_dgls(order):
    net = backbone("chebnet", layers=1, order=order)
    terms = net.layers[0].terms
    # With λ_max = 2, DGL's scaled Laplacian is -S, and T_j(-S) = (-1)^j T_j(S).
    stacked = torch.cat([(-1) ** j * term.weight[0] for j, term in enumerate(terms)])
    weights = {"linear.weight": stacked.T, "linear.bias": terms[0].bias[0, 0]}
    theirs = torch.func.functional_call(dgl.nn.ChebConv(40, 16, order, None), weights, (LOOPED, X, [2]))
    close(net(GRAPH, X)[0], theirs)


def test_learnt_filters_equal_their_formulas():
    s, eye, power = dense_smoothing().double(), torch.eye(DATA.nodes), torch.linalg.matrix_power
    net = backbone("gprgnn", order=10)
    close(net(GRAPH, X)[0], sum(net.gains[0, j] * power(s, j) for j in range(11)) @ perceptron(net).double())
    net = backbone("bernnet", order=10)
    terms = (comb(10, j) * net.theta[0, j].relu() * power(eye + s, j) @ power(eye - s, 10 - j) for j in range(11))
    close(net(GRAPH, X)[0], sum(terms) / 2**10 @ perceptron(net).double())


def test_difformer_layer_equals_its_formula():
    layer, z = backbone("difformer").layers[0], torch.randn(DATA.nodes, 16, generator=torch.Generator().manual_seed(0))
    q, k = (z @ linear.weight[0] + linear.bias[0] for linear in (layer.query, layer.key))
    q, k = q / q.norm(), k / k.norm()
    mixed = (z.sum(0) + q @ k.T @ z) / (DATA.nodes + q @ k.sum(0))[:, None]
    close(layer(Graph.from_dgl(GRAPH), z[None])[0], layer.norm(((mixed + dense_smoothing() @ z) / 4 + z / 2)[None])[0])


def test_a_users_module_cannot_write_to_the_shared_features():
    class InPlace(OwnNet):
        def forward(self, graph, x, edge_weight=None):
            return super().forward(graph, x.add_(1), edge_weight.mul_(2))

    net, small = backbone(InPlace), problem(sparse=False)
    assert torch.equal(net(small.graph, small.x), net(small.graph, small.x)) and torch.equal(small.x[0], X)


@pytest.mark.parametrize("name", BACKBONES)
def test_a_model_takes_what_its_spec_declares_and_has_no_defaults_of_its_own(name):
    spec, arguments = BACKBONES[name], inspect.signature(import_module(model_module(name)).MODEL).parameters.values()
    taken = {argument.name for argument in arguments if argument.kind is argument.KEYWORD_ONLY}
    if "stack" in taken:
        taken = (taken | {field.name for field in fields(StackConfig)}) - {"stack", "two_way"}
    assert taken - {"width", "dropout"} == {param.name for param in spec.params}
    assert all(argument.default is argument.empty for argument in arguments)
    assert all(param.search for param in spec.params if param.type in (int, float))
    assert spec.defaults.keys() <= taken | {"lr", "weight_decay", "epochs"}


@pytest.mark.parametrize("model", [*BACKBONES, OwnNet])
class TestContract:
    def test_sparse_and_dense_features_agree(self, model):
        net, small = backbone(model), problem()
        close(net(small.graph, small.x), net(small.graph, X))

    def test_repeated_one_way_and_self_edges_change_nothing(self, model):
        loops = np.tile(np.arange(5), (2, 1))
        messy = np.concatenate([DATA.edges[::-1], DATA.edges[:, :30], DATA.edges[:, :10], loops], 1)
        assert np.array_equal(build("messy", messy, x=DATA.x).edges, DATA.edges)
        assert (Graph.from_edges(messy, DATA.nodes).degrees == 0).any()
        net = backbone(model)
        close(net(dgl.graph(tuple(messy), num_nodes=DATA.nodes), X), net(GRAPH, X))

    def test_the_receptive_field_gives_the_whole_graphs_outputs(self, model):
        net, small, nodes = backbone(model), problem(), np.array([7, 3, 50])
        assert (net.hops is None) == (model is OwnNet or BACKBONES[model].attends_to_all_nodes)
        if net.hops is not None:
            field = small.graph.around(nodes, net.hops)
            close(net(field, feature_rows(small.x, field.nodes)), net(small.graph, small.x)[:, nodes])

    @pytest.mark.parametrize(("sparse", "sparse_cost"), [(False, 0), (True, 0), (True, 1000)])
    def test_a_precomputed_view_gives_the_same_outputs(self, model, sparse, sparse_cost, monkeypatch):
        monkeypatch.setattr("dglmodels.training.problem._SPARSE_COST_IN_CACHE", sparse_cost)
        net = backbone(model)
        view = problem(sparse=sparse).validation(net.hops)
        faster = net.precomputed(view)
        assert (faster is view) == (net.hops is None or (sparse and not sparse_cost))
        close(net(faster.graph, faster.x), net(view.graph, view.x))

    @pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
    def test_it_learns_and_its_stored_weights_score_the_same(self, model, dtype):
        small, settings = problem(split="random"), backbone_params(model, epochs=60)
        net, history = trained(settings, small, dtype)
        losses = history.curves["loss"].y
        assert losses[-1] < 0.8 * losses[0]
        logits = Predictor.of(net)(small.graph, small.x)
        if dtype == torch.float32:
            assert small.labels.score(logits)[0]["val_accuracy"] >= max(history.curves["val_accuracy"].y) - 1e-6
        again = load_predictor(runtime(9), 40, 3, settings, Predictor.of(net).weights()[0])
        assert torch.equal(again(small.graph, small.x), logits)


@pytest.mark.parametrize("model", [*EVALUATOR.backbones, OwnNet])
def test_evaluators_take_a_dense_signed_adjacency(model):
    net = backbone(model)
    close(net(DenseGraph(dense_smoothing()[None]), X), net(GRAPH, X))
    assert net(DenseGraph(-dense_smoothing()[None]), X).isfinite().all()


@pytest.mark.parametrize("model", [name for name, spec in BACKBONES.items() if spec.can_sample])
def test_sampling_every_neighbour_is_exact_and_sampling_few_learns(model):
    net, small, nodes = backbone(model), problem(split="random"), np.array([7, 3, 50])
    field = small.graph.sample(nodes, 2, 1000, seed=0)
    close(net(field, feature_rows(small.x, field.nodes)), net(small.graph, small.x)[:, nodes])
    settings = backbone_params(model, batch_size=20, fanout=2, epochs=12)
    first, second = (trained(settings, small)[1] for _ in range(2))
    assert first == second
    assert first.curves["loss"].y[-1] < 0.9 * first.curves["loss"].y[0]


def test_cobformers_parts_are_the_same_every_time(capfd):
    graph = Graph.from_edges(generate(3000, 6000).edges, 3000)
    first, *others = (Partition(graph, 112).part for _ in range(6))
    assert len(first.unique()) > 100 and all(torch.equal(first, other) for other in others)
    assert capfd.readouterr() == ("", "")


def test_a_field_that_has_stopped_growing_repeats_one_block():
    net, small, nodes = backbone("gprgnn", order=20), problem(), np.array([7, 3, 50])
    field = small.graph.around(nodes, net.hops)
    assert field.layers[0] is field.layers[1]
    close(net(field, feature_rows(small.x, field.nodes)), net(small.graph, small.x)[:, nodes])


def test_two_backbones_may_use_one_name_with_their_own_defaults_and_limits():
    specs = {
        name: replace(BACKBONES["gcn"], params=[Param("alpha", float, default, at_most=limit)])
        for name, default, limit in (("gcn", 0.1, 1), ("other", 5.0, 10))
    }
    offered = BackboneSection("backbone", specs, has_head=True)
    (alpha,) = [param for param in offered.params(dropout=0, lr=1, weight_decay=0, epochs=4) if "alpha" in param.name]
    assert alpha.default == 0.1 and offered.defaults({"backbone.model": "other"}, None)["backbone.alpha"].value == 5
    found = {name: list(offered.problems({"backbone.model": name, "backbone.alpha": 2.0}, None)) for name in specs}
    assert found == {"gcn": ["backbone.alpha = 2.0: for gcn it must be less than or equal to 1."], "other": []}
