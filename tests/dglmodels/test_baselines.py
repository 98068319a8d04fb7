import numpy as np
import torch
import torch.nn.functional as F

from dglmodels.condensation.coreset import coreset
from dglmodels.data.graph import build
from dglmodels.methods.coarsening.model import coarsen
from dglmodels.methods.gcond.fast import ClassBlocks, synthetic_adjacency
from dglmodels.methods.gcond.model import EdgeModel
from dglmodels.methods.herding.stages import herd
from dglmodels.methods.kcenter.stages import cover
from tests.small import DATA, close, close_with_gradients, problem, runtime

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
