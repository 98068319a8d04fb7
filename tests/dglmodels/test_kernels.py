import numpy as np
import pytest
import scipy.sparse as sp
import torch

from dglmodels.kernels.dense import matmul
from dglmodels.kernels.optimizer import Group, Optimizer
from dglmodels.kernels.sparse import Sparse
from tests.small import CPU, close, runtime


@pytest.mark.parametrize(("rows", "inner", "columns"), [(5, 4, 3), (300, 200, 100), (300, 100, 200), (900, 100, 30)])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("onednn", sorted({False, torch.backends.mkldnn.is_available()}))
def test_dense_product_and_gradients(rows, inner, columns, transposed, onednn, monkeypatch):
    monkeypatch.setattr("dglmodels.kernels.dense._PREFERS_ONEDNN", onednn)
    torch.manual_seed(0)
    a, bias = torch.randn(1, rows, inner, requires_grad=True), torch.randn(1, 1, columns, requires_grad=True)
    b = torch.randn(1, columns, inner).mT if transposed else torch.randn(1, inner, columns)
    leaves, weights = [a, b.requires_grad_(), bias], torch.randn(1, rows, columns)
    ours, theirs = matmul(a, b, bias), a @ b + bias
    close(ours, theirs)
    for mine, expected in zip(torch.autograd.grad(ours, leaves, weights), torch.autograd.grad(theirs, leaves, weights)):
        close(mine, expected)


def test_sparse_product_with_each_members_values():
    torch.manual_seed(0)
    matrix = Sparse(sp.random_array((7, 9), density=0.3, format="csr", rng=0), CPU)
    values, dense = torch.randn(3, matrix.matrix.nnz, requires_grad=True), torch.randn(3, 9, 4, requires_grad=True)
    full = torch.zeros(3, 7, 9)
    full[:, matrix.entry_rows, matrix.entry_columns] = values
    ours, theirs = matrix.times(dense, values), full @ dense
    close(ours, theirs)
    grads = [torch.autograd.grad(product.square().sum(), [values, dense]) for product in (ours, theirs)]
    for mine, expected in zip(*grads):
        close(mine, expected)


def test_a_sparse_matrix_survives_scipy_sorting_it():
    unsorted = sp.csr_array(([1.0, 2.0, 3.0], [2, 0, 1], [0, 3]), shape=(1, 3))
    matrix = Sparse(unsorted, CPU)
    matrix.matrix.power(2)
    assert matrix.times(torch.eye(3)[None]).tolist() == [[[2, 3, 1]]]


def test_adam_gives_each_member_its_own_settings():
    torch.manual_seed(0)
    rates, decays = (0.1, 0.1, 0.01), (0, 0.5, 0.5)
    packed = torch.nn.Parameter(torch.randn(3, 5, 4))
    alone = [torch.nn.Parameter(member.detach().clone()) for member in packed]
    ours = Optimizer(Group([packed], rates, decays))
    theirs = torch.optim.Adam([{"params": [p], "lr": r, "weight_decay": d} for p, r, d in zip(alone, rates, decays)])
    for _ in range(10):
        ours.step(packed.mT.sin().sum((1, 2)))
        theirs.zero_grad()
        torch.stack(alone).sin().sum().backward()
        theirs.step()
    close(packed, torch.stack(alone))


def test_dropout_masks_have_the_rate_and_are_new_at_every_call():
    pack, masks = runtime(3, 4), []
    for epoch in range(100):
        pack.clock.start_epoch(epoch)
        masks += [pack.masks.next((0.1, 0.5), 500, torch.float32) for _ in range(2)]
    masks = torch.stack(masks)
    close((masks == 0).float().mean((0, 2)), [0.1, 0.5], 0.02)
    close(masks.mean((0, 2)), [1, 1], 0.02)
    between_calls = np.corrcoef(masks[:, 1].numpy())[np.triu_indices(200, 1)]
    assert np.abs(between_calls).max() < 0.25
