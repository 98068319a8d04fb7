import pytest
import torch

from dglmodels.core.members import Members
from dglmodels.proxy_purifier import losses
from dglmodels.proxy_purifier.alignment import AlignConfig, AlignmentLoss, HeadConfig, align, train_head
from dglmodels.proxy_purifier.model import ModuleConfig, ProxyPurifier
from dglmodels.proxy_purifier.targets import TargetConfig, TextTargets
from dglmodels.readout import Affine, Readout
from tests import reference
from tests.small import DATA, close, problem

Z = torch.randn(DATA.nodes, 10, generator=torch.Generator().manual_seed(0)).relu()
TEXT = torch.tensor(DATA.text).index_fill(1, torch.tensor([2]), 0.25)  # one constant dimension, as in MiniLM


def module(proxy=1, purifier=2):
    config = ModuleConfig(
        proxy_depth=proxy, proxy_width=9, purifier_depth=purifier, purifier_width=8, purifier_dropout=0
    )
    net = ProxyPurifier(Members([0]), [config], 10, 12)
    if net.scale is not None:
        net.scale.data.uniform_(0.5, 1.5, generator=torch.Generator().manual_seed(0))
    return net


def literal(net, z=Z):
    proxy, purifier = ([(layer.weight[0], layer.bias[0]) for layer in part] for part in (net.proxy, net.purifier))
    return reference.proxy_purifier(z, proxy, purifier, net.scale[0] if purifier else None)


def targets(text=TEXT, **config):
    return TextTargets(Members([0]), TargetConfig(**config), problem(), text)


@pytest.mark.parametrize("regularizer", ["kl", "moments", "mmd"])
@pytest.mark.parametrize("purifier", [0, 1, 2, 4])
@pytest.mark.parametrize("proxy", [1, 2, 3])
def test_loss_and_gradients_follow_the_equations(proxy, purifier, regularizer):
    net = module(proxy, purifier)
    loss = AlignmentLoss(net.members, [AlignConfig(regularizer=regularizer, kl_weight=0.3)], targets())
    ours = loss(net(Z[None]), TEXT[None])[0]
    theirs = reference.alignment(literal(net), TEXT, 0.3, getattr(reference, regularizer))
    close(ours, theirs)
    for mine, expected in zip(*(torch.autograd.grad(value, list(net.parameters())) for value in (ours, theirs))):
        close(mine, expected)


@pytest.mark.parametrize("purifier", [0, 1, 2])
def test_alignment_follows_plain_adam(purifier):
    """Depths 0 and 1 take the closed form."""
    net, twin = module(1, purifier), module(1, purifier)
    (history,) = align(net, [AlignConfig(kl_weight=0.1, lr=0.01, epochs=20)], Z[None], targets())
    optimizer, expected = torch.optim.Adam(twin.parameters(), 0.01), []
    for _ in range(20):
        optimizer.zero_grad()
        expected.append(reference.alignment(literal(twin), TEXT, 0.1))
        expected[-1].backward()
        optimizer.step()
    close(history.curves["loss"][1], torch.stack(expected))


@pytest.mark.parametrize(("proxy", "purifier"), [(1, 0), (1, 3), (2, 1), (2, 2)])
def test_folding_the_head_in_keeps_the_logits(proxy, purifier):
    torch.manual_seed(0)
    net, head, direct = (
        module(proxy, purifier),
        Affine(torch.randn(1, 12, 3), torch.randn(1, 1, 3)),
        torch.randn(1, 10, 3),
    )
    folded = Readout.from_weights(net.folded().then(head).plus(direct).weights(0))
    close(folded(Z[None])[0], literal(net) @ head.weight[0] + head.bias[0] + Z @ direct[0])


@pytest.mark.parametrize("purifier", [0, 2])
def test_a_head_on_wide_outputs_trains_as_if_they_were_formed(purifier):
    config = ModuleConfig(purifier_depth=purifier, purifier_width=8)
    wide = Readout.from_weights(ProxyPurifier(Members([0]), [config], 10, 50).folded().weights(0))
    folded, formed = (
        train_head(Members([1]), [HeadConfig(epochs=20)], z, through, problem().labels)[1][0]
        for z, through in ((Z[None], wide), (wide(Z[None]), None))
    )
    close(folded.curves["loss"][1], formed.curves["loss"][1])


def test_a_small_kl_gradient_survives_bfloat16():
    torch.manual_seed(0)
    t, p = 0.05 * torch.randn(1, 4000, 16), (0.02 * torch.randn(1, 4000, 16)).bfloat16().requires_grad_()

    def pull(p, weight):
        error, moments = losses.squared_error_and_moments(p, t)
        (grad,) = torch.autograd.grad(error + weight * losses.gaussian_kl(moments, losses.Moments.of(t)), p)
        return (grad.double() * p.detach().double()).sum()

    exact = p.detach().float().requires_grad_()
    close(pull(p, 1e-6) - pull(p, 0), pull(exact, 1e-6) - pull(exact, 0), 0.1)


def test_standardized_and_shuffled_targets():
    standard, shuffled = targets(standardized=True), targets(shuffled=True)
    close(standard.rows().var(1, correction=0).mean(), 1)
    close(standard.moments.variance, standard.rows().var(1, correction=0))
    assert standard.rows().mean(1).abs().max() < 1e-5
    assert torch.equal(shuffled.rows().sort(1).values, TEXT[None].sort(1).values)
    assert (shuffled.rows()[0] == TEXT).all(1).float().mean() < 0.1
    assert torch.equal(shuffled.rows(torch.tensor([[5, 2]])), shuffled.rows()[:, [5, 2]])


@pytest.mark.parametrize("smoothing", [0, 2])
def test_aligning_on_training_nodes_reads_no_other_text(smoothing):
    changed = torch.where(torch.tensor(DATA.roles == 1)[:, None], TEXT, 7.0)
    first, second = (targets(text, nodes="train", smoothing=smoothing, standardized=True) for text in (TEXT, changed))
    assert torch.equal(first.rows(), second.rows())


def test_minibatches_of_half_precision_targets_reach_the_full_batchs_loss():
    full = align(module(), [AlignConfig(lr=0.01, epochs=120)], Z[None], targets())
    batched = align(module(), [AlignConfig(lr=0.01, epochs=40, batch_size=35)], Z[None], targets(TEXT.half()))
    close(batched[0].curves["loss"][1][-1], full[0].curves["loss"][1][-1], 0.1)
