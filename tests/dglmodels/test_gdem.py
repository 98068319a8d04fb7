import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import one_hot, pad

from dglmodels.condensation.probe import _stratified_sample
from dglmodels.condensation.small_graph import class_budgets, synthetic_labels
from dglmodels.data.components import largest_component
from dglmodels.data.demo import generate
from dglmodels.data.graph import build
from dglmodels.methods.gdem import losses
from dglmodels.methods.gdem.basis import block_model_basis, nearest_basis
from dglmodels.methods.gdem.distill import DistillConfig, distill
from dglmodels.methods.gdem.fast_losses import InnerProducts, Losses, RealSummary
from dglmodels.methods.gdem.spectrum import laplacian, solve
from dglmodels.methods.gdem.variation import real_variation
from dglmodels.nn.graph import Graph
from dglmodels.nn.members import Members
from dglmodels.spec.config import construct
from dglmodels.training.labels import LabelledRows
from dglmodels.training.loop import Trainer
from tests.small import DATA, close, close_with_gradients, defaults, dense_smoothing, problem, runtime

SIZE = 9


def literal_terms(small, spectrum, keep, u, x, y):
    vectors, values, real_x = spectrum.vectors[:, keep], spectrum.values[keep], torch.tensor(DATA.x)[spectrum.nodes]
    is_training = torch.isin(spectrum.nodes, small.labels.train.rows[0])[:, None]
    membership = torch.where(is_training, one_hot(torch.tensor(DATA.y)[spectrum.nodes], 3).float(), 0)
    real_h = losses.class_directions(vectors, values, real_x, membership)
    synthetic_h = losses.class_directions(u, values, x, one_hot(y, 3).float())
    return (
        losses.matching_loss(losses.projections(vectors, real_x), losses.projections(u, x)),
        losses.discrimination_loss(real_h, synthetic_h),
        losses.orthogonality_loss(u),
    )


def config(**changes):
    published = {"start": "perceptron", "keep": "last", "low_share": 0.8, "eigenpairs": SIZE}
    return construct(DistillConfig, defaults("gdem", "distill") | published | changes)


def test_the_literal_losses_on_values_worked_out_by_hand():
    apart = torch.tensor([[1.0, 0.0], [0.0, 1.0]])
    assert losses.matching_loss(apart, -apart) == 0  # an eigenvector's sign is arbitrary
    assert losses.matching_loss(apart, apart.flip(0)) == pytest.approx(2 / 2**2)
    assert losses.discrimination_loss(apart, apart) == 0 and losses.discrimination_loss(apart, apart.flip(0)) == 1
    assert losses.orthogonality_loss(2 * apart) == pytest.approx(2 * 3**2 / 2**2)


@pytest.mark.parametrize("sparse", [True, False])
@pytest.mark.parametrize("count", [4, SIZE])
def test_closed_forms_and_their_gradients_equal_the_literal_losses(count, sparse):
    torch.manual_seed(0)
    small = problem(sparse=sparse)
    spectrum, y = solve(small.graph, SIZE), synthetic_labels(small.labels, SIZE)
    keep = spectrum.choose(count, 0.7)
    u, x = torch.randn(SIZE, count, requires_grad=True), torch.randn(SIZE, 40, requires_grad=True)
    real = RealSummary.of(small, [spectrum], [keep], SIZE)
    fast, padded, products = (
        Losses(real, y, are_means=True),
        pad(u, (0, SIZE - count))[None],
        InnerProducts.of(x[None], real),
    )
    ours = fast.matching(padded, products), fast.discrimination(padded, products), fast.orthogonality(padded)
    for mine, theirs in zip(ours, literal_terms(small, spectrum, keep, u, x, y[0])):
        close_with_gradients(mine[0], theirs, [u, x])


def test_sums_are_the_means_times_their_entries_on_a_narrower_basis():
    torch.manual_seed(0)
    small, count = problem(), 4
    spectrum, y = solve(small.graph, count), synthetic_labels(small.labels, SIZE)
    keep, u, x = spectrum.choose(count, 1), torch.randn(1, SIZE, count), torch.randn(1, SIZE, 40)
    real = RealSummary.of(small, [spectrum], [keep], count)
    sums, products = Losses(real, y, are_means=False), InnerProducts.of(x, real)
    ours = sums.matching(u, products), sums.discrimination(u, products), sums.orthogonality(u)
    means = literal_terms(small, spectrum, keep, u[0], x[0], y[0])
    for mine, mean, entries in zip(ours, means, (count * 40**2, 3**2, count**2)):
        close(mine[0], mean * entries)


def test_the_nearest_basis_recovers_the_one_that_made_the_features():
    torch.manual_seed(0)
    basis, z = torch.linalg.qr(torch.randn(SIZE, SIZE)).Q, torch.linalg.qr(torch.randn(40, SIZE)).Q.T
    close(nearest_basis(5 * basis @ z, z), basis, 1e-4)


@pytest.mark.parametrize("adjacency", ["laplacian", "filter"])
def test_distillation_follows_algorithm_1(adjacency):
    torch.manual_seed(0)
    small, members, start = problem(), Members([0]), torch.randn(1, SIZE, 40)
    spectrum, y = solve(small.graph, SIZE), synthetic_labels(small.labels, SIZE)
    rates = {"basis_lr": 0.01, "feature_lr": 0.02, "basis_steps": 3, "feature_steps": 2, "epochs": 20}
    settings = config(eigenvectors=6, alpha=1, beta=0.1, gamma=0.5, adjacency=adjacency, **rates)
    (graph,), _, (history,) = distill(Trainer(runtime()), settings, small, [spectrum], start, y)

    keep = spectrum.choose(6, 0.8)
    u, x = (
        block_model_basis(y[0], members.rng(0, "basis"))[:, :6].clone().requires_grad_(),
        start[0].clone().requires_grad_(),
    )
    optimizers, expected = (torch.optim.Adam([u], 0.01), torch.optim.Adam([x], 0.02)), []
    for step in range(20):
        matching, discrimination, orthogonality = literal_terms(small, spectrum, keep, u, x, y[0])
        expected.append(matching + 0.1 * discrimination + 0.5 * orthogonality)
        u.grad = x.grad = None
        expected[-1].backward()
        optimizers[step % 5 >= 3].step()
    close(history.curves["loss"].y, torch.stack(expected), 1e-4)
    values = spectrum.values[keep]
    built = torch.eye(SIZE) - u * values @ u.T if adjacency == "laplacian" else u * (1 - values) @ u.T
    close(graph.adjacency, built, 1e-3)
    close(history.curves["total_variation"].y[-1], 1 - (x.T @ built @ x).trace() / x.square().sum(), 1e-3)


@pytest.mark.parametrize("sparse", [True, False])
def test_total_variation_of_the_real_graph(sparse):
    x = torch.tensor(DATA.x)
    real = problem(sparse=sparse)
    close(real_variation(real.graph, real.x), 1 - (x.T @ dense_smoothing() @ x).trace() / x.square().sum())


def ring(size):
    return np.stack([np.arange(size), (np.arange(size) + 1) % size])


HARD_GRAPHS = {
    "random": generate(nodes=400, edges=900).edges,
    "ring, every eigenvalue twice": ring(400),
    "star, one eigenvalue 398 times": np.stack([np.zeros(399, int), np.arange(1, 400)]),
    "complete bipartite": np.stack(np.meshgrid(np.arange(100), 100 + np.arange(300))).reshape(2, -1),
    "many components": np.concatenate([ring(150), *(150 + 5 * i + ring(5) for i in range(45))], 1),
}


@pytest.mark.parametrize("dense_below", [0, 6000], ids=["sparse", "dense"])
@pytest.mark.parametrize("name", HARD_GRAPHS)
def test_both_ends_of_the_spectrum_are_right_and_repeatable(name, dense_below):
    graph = Graph.from_edges(HARD_GRAPHS[name], 400)
    found, again = (solve(graph, 12, dense_below=dense_below) for _ in range(2))
    nodes = largest_component(graph.adjacency)
    matrix = torch.tensor(laplacian(graph.adjacency[nodes][:, nodes]).toarray())
    exact = torch.linalg.eigvalsh(matrix.double())
    close(found.values, torch.cat([exact[:12], exact[-12:]]), 1e-4)
    assert (matrix.float() @ found.vectors - found.vectors * found.values).norm(dim=0).max() < 1e-4
    chosen = found.vectors[:, found.choose(12, 0.5)]
    close(chosen.T @ chosen, torch.eye(12), 1e-3)
    assert torch.equal(found.vectors, again.vectors)


@pytest.mark.parametrize("dense_below", [0, 6000], ids=["sparse", "dense"])
def test_the_low_end_alone_is_the_same(dense_below):
    graph = Graph.from_edges(HARD_GRAPHS["random"], 400)
    low, both = (solve(graph, 12, high_end=wanted, dense_below=dense_below) for wanted in (False, True))
    assert len(low.values) == 12
    assert torch.equal(low.vectors[:, low.choose(9, 1)], both.vectors[:, both.choose(9, 1)])


def test_crowded_eigenvalues_above_a_few_low_ones_take_few_rounds(monkeypatch):
    monkeypatch.setattr("dglmodels.kernels.eigensolver._ROUNDS", 12)
    graph = Graph.from_edges(generate(nodes=2000, edges=18000).edges, 2000)
    found = solve(graph, 12, high_end=False, dense_below=0)
    close(found.values, torch.linalg.eigvalsh(torch.tensor(laplacian(graph.adjacency).toarray()))[:12], 1e-4)


def test_a_probes_sample_keeps_every_class_in_proportion():
    y = torch.tensor([0] * 900 + [1] * 99 + [2])[torch.randperm(1000, generator=torch.Generator().manual_seed(0))]
    sample = _stratified_sample(LabelledRows.all_of(y[None], problem().labels.learning_task), 100)
    assert sample.y[0].bincount().tolist() == [90, 9, 1]
    assert torch.equal(y[sample.rows[0]], sample.y[0])


def test_more_eigenvectors_than_the_component_has_is_an_error():
    with pytest.raises(ValueError, match="8 eigenvectors are more than the 5 nodes of the largest component"):
        solve(Graph.from_edges(ring(5), 50), 10).choose(8, 0.8)


def test_a_class_outside_the_largest_component_keeps_its_nodes_and_stays_finite():
    y = np.r_[np.arange(40) % 2, [2] * 10]
    splits = {"train": np.arange(0, 50, 3), "val": np.arange(1, 50, 3), "test": np.arange(2, 50, 3)}
    data = build("two rings", np.concatenate([ring(40), 40 + ring(10)], 1), x=DATA.x[:50], y=y, splits=splits)
    small = problem(data=data)
    labels, start = synthetic_labels(small.labels, 6), torch.rand(1, 6, 40)
    settings = config(eigenvectors=6, eigenpairs=6, epochs=30)
    (graph,), _, (history,) = distill(Trainer(runtime()), settings, small, [solve(small.graph, 6)], start, labels)
    assert history.diverged_at is None and graph.adjacency.isfinite().all() and 2 in graph.y


@given(st.lists(st.integers(0, 500), min_size=2, max_size=12).filter(any), st.integers(12, 300))
def test_budgets_add_up_and_reach_every_class(counts, size):
    counts = np.array(counts)
    budgets = class_budgets(counts, size)
    assert budgets.sum() == size and ((budgets > 0) == (counts > 0)).all()
    ideal = counts * size / counts.sum()
    if ideal[counts > 0].min() >= 1:
        assert np.abs(budgets - ideal).max() < 1
