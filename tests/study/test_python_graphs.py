"""Graphs that a script holds in memory."""

import dgl
import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch_geometric.data import Data

from dglmodels.data.features import raw_features
from dglmodels.data.loading import load
from study import StudyError
from study.data.python_values import as_file_values
from tests.small import DATA

WEIGHTS = np.linspace(0.5, 1, DATA.edges.shape[1], dtype=np.float32)


def in_dgl():
    graph = dgl.graph(tuple(DATA.edges), num_nodes=DATA.nodes)
    graph.ndata.update(feat=torch.tensor(DATA.x).to_sparse(), label=torch.tensor(DATA.y))
    graph.edata["weight"] = torch.tensor(WEIGHTS)
    return graph


def in_pyg():
    fields = {"x": DATA.x, "y": DATA.y, "edge_index": DATA.edges, "edge_weight": WEIGHTS}
    return Data(**{name: torch.tensor(value) for name, value in fields.items()})


def in_networkx():
    graph = nx.Graph()
    graph.add_nodes_from((node, {"x": DATA.x[node], "label": "abc"[DATA.y[node]]}) for node in range(DATA.nodes))
    graph.add_weighted_edges_from(zip(*DATA.edges.tolist(), WEIGHTS))
    return graph


def in_scipy():
    return {"edges": DATA.edges, "weight": WEIGHTS, "x": sp.csr_matrix(DATA.x), "y": DATA.y}


def read(dataset):
    keys = as_file_values({"dataset": dataset})["dataset"]
    return load(keys["path"], **{key: value for key, value in keys.items() if key not in ("path", "name")})


@pytest.mark.parametrize("make", [in_dgl, in_pyg, in_networkx, in_scipy])
def test_each_librarys_graph_gives_the_same_data(make):
    data = read(make())
    assert np.array_equal(data.edges, DATA.edges) and np.array_equal(data.y, DATA.y)
    assert np.array_equal(raw_features("graph", data)[0].toarray(), DATA.x)
    np.testing.assert_allclose(data.links.weights[0], WEIGHTS)
    assert sp.issparse(data.x) == (make in (in_dgl, in_scipy))


def test_keys_stand_beside_a_graph():
    assert read({"graph": nx.karate_club_graph(), "label": "club"}).class_names == ("Mr. Hi", "Officer")
    prices = in_scipy() | {"y": np.linspace(0, 1, DATA.nodes)}
    assert read(prices | {"task": "regression"}).task == "regression"
    with pytest.raises(StudyError, match="set `task: regression`"):
        read(prices)
