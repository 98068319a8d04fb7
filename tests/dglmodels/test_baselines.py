import numpy as np
import pytest
import scipy.sparse as sp
import torch
import torch.nn.functional as F

from dglmodels.condensation.coreset import coreset
from dglmodels.condensation.propagation import propagated_rows
from dglmodels.condensation.small_graph import synthetic_labels
from dglmodels.data.graph import build
from dglmodels.methods.coarsening.model import _Variation, coarsen
from dglmodels.methods.gcond.fast import ClassBlocks, first_layer_by_node, synthetic_adjacency
from dglmodels.methods.gcond.matched import MatchedGnn, MatchedSgc
from dglmodels.methods.gcond.model import EdgeModel
from dglmodels.methods.gecc.model import fuzzy_centres
from dglmodels.methods.herding.stages import herd
from dglmodels.methods.kcenter.stages import cover
from dglmodels.methods.sfgc.fast import unrolled_loss
from dglmodels.methods.sfgc.model import Trajectories, trajectory_loss
from dglmodels.methods.sgdd.model import TwoEdgeModels, inverse_power, label_roughness, transport_distance
from dglmodels.nn.graph import normalize_dense
from tests.small import DATA, close, close_with_gradients, dense_smoothing, problem, runtime

LINE = np.array([[0.0], [1.0], [2.0], [3.5], [10.0]])


def test_herding_keeps_the_chosen_mean_near_the_class_mean():
    assert herd(LINE, np.arange(5), 3).tolist() == [3, 2, 1]


def test_k_center_starts_at_the_mean_and_then_covers():
    assert cover(LINE, np.arange(5), 3).tolist() == [3, 4, 0]


def test_a_coreset_is_training_nodes_with_their_labels():
    graph = coreset(problem(), 9, lambda nodes, count: nodes[:count])
    train = np.flatnonzero(DATA.roles == 1)
    for row, label in zip(graph.x.numpy(), graph.y.numpy()):
        assert ((DATA.x[train] == row).all(1) & (DATA.y[train] == label)).any()
    assert len(graph.y) == 9 and torch.linalg.eigvalsh(graph.adjacency).max() < 1 + 1e-5


@pytest.mark.parametrize("size", [2, 12, 150])
def test_a_sets_variation_is_loukass(size):
    rng = np.random.default_rng(0)
    upper = np.triu(rng.random((200, 200)) * (rng.random((200, 200)) < 0.4), 1)
    weights, subspace, nodes = upper + upper.T, rng.standard_normal((200, 9)), rng.permutation(200)[:size]
    inner, centred = weights[np.ix_(nodes, nodes)], subspace[nodes] - subspace[nodes].mean(0)
    local_laplacian = np.diag(2 * weights[nodes].sum(1) - inner.sum(1)) - inner
    expected = np.linalg.norm(centred.T @ local_laplacian @ centred) / (size - 1)
    assert _Variation(sp.csr_array(weights), subspace)(nodes) == pytest.approx(expected)


def test_coarsening_finds_a_chain_of_cliques():
    clique = np.stack(np.triu_indices(8, 1))
    edges = np.concatenate([*(8 * i + clique for i in range(4)), [[7, 15, 23], [8, 16, 24]]], 1)
    splits = {"train": [1, 2, 9, 17, 25, 26], "val": [3], "test": [4]}
    y = np.arange(32) // 8
    y[26] = 0  # the last clique's training nodes disagree
    graph = coarsen(problem(data=build("cliques", edges, x=np.eye(4)[np.arange(32) // 8], y=y, splits=splits)), 4)
    assert graph.y[graph.x.argmax(1).argsort()].tolist() == [0, 1, 2, -1]
    assert torch.equal(graph.x[graph.x.argmax(1).argsort()], torch.eye(4))


def test_gconds_class_gradients_equal_autograds():
    torch.manual_seed(0)
    y, h = torch.tensor([[2, 0, 1, 0, 2, 2], [0, 0, 0, 1, 0, 0], [0, 1, 2, 0, 1, 2]]), torch.randn(3, 6, 5)
    weight, bias = torch.randn(3, 3, 5, requires_grad=True), torch.randn(3, 1, 3)
    classes = ClassBlocks(y, 3)
    ours = classes.gradients(classes.arrange(h), weight, bias).unflatten(0, (3, 3))
    for member, label in np.ndindex(3, 3):
        chosen = y[member] == label
        loss = F.cross_entropy((h @ weight.mT + bias)[member, chosen], y[member, chosen], reduction="sum")
        close(ours[member, label], torch.autograd.grad(loss, weight)[0][member] / max(chosen.sum(), 1))


def test_gconds_edge_model_equals_an_mlp_on_every_pair():
    torch.manual_seed(0)
    model, x = EdgeModel(runtime(), 5), torch.randn(1, 6, 5)
    h = torch.cat([x[0].repeat_interleave(6, 0), x[0].repeat(6, 1)], 1)
    for weight in (torch.cat(model.first[0].chunk(2, 1)), model.second.weight[0]):
        h = F.batch_norm(h @ weight, None, None, training=True).relu()
    scores = (h @ model.last.weight[0] + model.last.bias[0]).view(6, 6)
    close(model(x)[0], ((scores + scores.T) / 2).sigmoid() * (1 - torch.eye(6)))


def test_gconds_fast_adjacency_equals_the_edge_models():
    torch.manual_seed(0)
    model, x = EdgeModel(runtime(0, 1), 5), torch.randn(2, 6, 5, requires_grad=True)
    model.gains.data.uniform_(0.5, 1.5), model.shifts.data.uniform_(-0.5, 0.5)
    close_with_gradients(
        synthetic_adjacency(model, x).sin().sum(), model(x).sin().sum(), [x, *model.parameters()], 1e-4
    )


def test_matching_through_autograd_equals_the_sgcs_closed_form():
    torch.manual_seed(0)
    small = problem()
    y, x = synthetic_labels(small.labels, 9), torch.rand(1, 9, 40, requires_grad=True)
    smoothing = normalize_dense(torch.rand(1, 9, 9))
    closed, generic = MatchedSgc(runtime(), small, y), MatchedGnn(runtime(), small, y, "sgc")
    closed._weight.data.copy_(generic._gnn.linear.weight.mT)
    ours, theirs = (matched.distances(smoothing, x, 0).square().sum() for matched in (generic, closed))
    close_with_gradients(ours, theirs, [x], 1e-4)


@pytest.mark.parametrize("sparse", [True, False])
def test_propagated_rows_are_rows_of_the_whole_product(sparse):
    x, smoothing, nodes = torch.tensor(DATA.x), dense_smoothing(), np.array([7, 3, 50])
    expected = -0.1 * x + 0.5 * smoothing @ x + 0.9 * smoothing @ smoothing @ x
    close(propagated_rows(problem(sparse=sparse), nodes, (-0.1, 0.5, 0.9)), expected[nodes])


@pytest.mark.parametrize("width", [3, 50], ids=["on the features", "on their Gram matrix"])
def test_geccs_restarts_at_once_equal_textbook_fuzzy_c_means(width):
    rng, m = np.random.default_rng(0), 1.3
    points, draws = 100 + rng.normal(size=(20, width)), rng.random((5, 4, 20))
    found = []
    for memberships in draws / draws.sum(1, keepdims=True):
        for step in range(16):
            centres = memberships**m @ points / (memberships**m).sum(1, keepdims=True)
            distances = np.linalg.norm(centres[:, None] - points, axis=2)
            if step < 15:
                memberships = 1 / ((distances[:, None] / distances) ** (2 / (m - 1))).sum(1)
        found.append(((memberships**m * distances**2).sum() + ((memberships.sum(1) - 5) ** 2).sum(), centres))
    close(
        fuzzy_centres(torch.tensor(points), torch.tensor(draws), m, 15) - 100, min(found, key=lambda f: f[0])[1] - 100
    )


def test_gecc_takes_more_centres_than_points():
    points = torch.tensor([[1.0, 2.0], [1.0, 2.0]], dtype=torch.float64)
    close(fuzzy_centres(points, torch.rand(2, 3, 2, dtype=torch.float64), 1.1, 10), points[[0, 0, 0]])


def test_sfgcs_unrolled_loss_and_its_gradients_equal_the_plain_students():
    torch.manual_seed(0)
    x, y = torch.randn(2, 6, 11).double().requires_grad_(), torch.randint(3, (2, 6))
    rate = torch.tensor([0.1, 0.3]).double()[:, None, None].requires_grad_()
    expert = Trajectories(*(0.3 * torch.randn(2, *shape).double() for shape in [(12, 8), (12, 8), (9, 3), (9, 3)]))
    ours = unrolled_loss(x, F.one_hot(y, 3).double(), rate, 7, expert)
    close_with_gradients(ours.sum(), trajectory_loss(x, y, rate, 7, expert).sum(), [x, rate], 1e-9)


def test_sgdds_edges_by_node_equal_those_by_pair_and_depend_on_positions():
    torch.manual_seed(0)
    model, x = TwoEdgeModels(runtime(0, 1), 5, 6), torch.randn(2, 6, 5, requires_grad=True)
    by_node = first_layer_by_node(model.of_features, x), first_layer_by_node(model.of_positions, model.positions)
    fast = model.after_first_layers(*by_node)
    close_with_gradients(fast.sin().sum(), model(x).sin().sum(), [x, model.of_features.first], 1e-4)
    assert torch.equal(fast, fast.mT) and not fast.diagonal(dim1=1, dim2=2).any()
    assert not torch.allclose(model(x.flip(1)), fast.flip(1, 2), atol=1e-3)


def test_sgdds_terms_on_values_worked_out_by_hand():
    diagonal = torch.diag(torch.tensor([4.0, -0.25, 0.001]))[None]
    close(inverse_power(diagonal, 0.5)[0].diagonal(), [0.5, -2, 0])
    close(inverse_power(diagonal[:, :2, :2], 1)[0].diagonal(), [0.25, -4])
    identity = torch.eye(2)[None]
    close(transport_distance(4 * identity, 9 * identity.double(), identity), [abs(2 * 0.5 - 2 * 2 * 1.5)])
    linked = 1 - identity
    close(label_roughness(torch.cat([linked, linked]), torch.tensor([[0, 0], [0, 1]])), [0, 1])
