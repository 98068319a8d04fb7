"""Weights and directions, from a list of edges to a backbone's outputs."""

import dgl
import numpy as np
import pytest
import torch

from dglmodels.backbones.build import build_backbone
from dglmodels.backbones.registry import BACKBONES
from dglmodels.data.graph import build
from dglmodels.nn.graph import Graph
from tests.small import DATA, backbone_params, close, runtime

X = torch.tensor(DATA.x)[None]
RNG = np.random.default_rng(0)
EDGES = np.where(RNG.random(DATA.edges.shape[1]) < 0.5, DATA.edges, DATA.edges[::-1])
WEIGHTS = RNG.uniform(0.1, 5, EDGES.shape[1])
NODES = np.array([7, 3, 50])


def graph(direction="undirected", weights=WEIGHTS, edges=EDGES):
    links = build("graph", edges, weights=weights, x=DATA.x).links
    return Graph(links.adjacency(DATA.nodes, direction), direction=direction)


def backbone(model, two_way=False, **changes):
    return build_backbone(runtime(), 40, 16, backbone_params(model, **changes), two_way).eval()


@pytest.mark.parametrize(
    ("direction", "expected"),
    [
        ("undirected", [[0, 2, 0], [2, 0, 4], [0, 4, 0]]),
        ("in", [[0, 1, 0], [3, 0, 0], [0, 4, 0]]),
        ("out", [[0, 3, 0], [1, 0, 4], [0, 0, 0]]),
    ],
)
def test_repeated_edges_add_up_and_opposite_ones_are_averaged(direction, expected):
    edges, expected = np.array([[0, 0, 1, 1, 2], [1, 1, 0, 2, 2]]), np.array(expected)
    links = build("graph", edges, weights=[1, 2, 1, 4, 9], nodes=3).links
    close(links.adjacency(3, direction).toarray(), expected / expected[expected > 0].mean())
    assert np.array_equal(build("graph", edges, nodes=3).links.adjacency(3, direction).toarray(), expected > 0)


@pytest.mark.parametrize("direction", ["undirected", "in"])
def test_a_weighted_gcn_layer_equals_dgls(direction):
    net, ours = backbone("gcn", layers=1), graph(direction)
    looped = dgl.add_self_loop(ours.dgl, fill_data=1)
    weights = dgl.nn.EdgeWeightNorm("both")(looped, looped.edata["weight"])
    layer = dgl.nn.GraphConv(40, 16, norm="none", weight=False, bias=False)
    close(net(ours, X)[0], layer(looped, X[0], net.layers[0].linear.weight[0], weights))


@pytest.mark.parametrize("model", [name for name in BACKBONES if name != "mlp"])
def test_every_backbone_uses_the_weights_and_not_their_unit(model):
    net = backbone(model, order=2)
    weighted, plain = net(graph(), X), net(graph(weights=None), X)
    close(net(graph(weights=1000 * WEIGHTS), X), weighted)
    close(net(graph(weights=0 * WEIGHTS + 7), X), plain)
    # BernNet's filter starts as the identity.
    assert model == "bernnet" or not torch.allclose(weighted, plain, atol=1e-3)


@pytest.mark.parametrize("model", [name for name, spec in BACKBONES.items() if not spec.attends_to_all_nodes])
@pytest.mark.parametrize("direction", ["in", "both"])
def test_a_field_gives_the_whole_graphs_outputs(model, direction):
    net, whole = backbone(model, direction == "both"), graph(direction)
    fields = [whole.around(NODES, net.hops)]
    if BACKBONES[model].can_sample:
        fields.append(whole.sample(NODES, net.hops, 1000, seed=0))
    for field in fields:
        close(net(field, X[:, field.nodes]), net(whole, X)[:, NODES])


def test_out_is_in_on_the_reversed_edges():
    net = backbone("sage")
    close(net(graph("out"), X), net(graph("in", edges=EDGES[::-1]), X))
