"""The paper's equations against independent forms of them, and the fast forms against the equations."""

import pytest
import torch
from torch.distributions import Normal, kl_divergence

from dglmodels.classifier.readout import Readout
from dglmodels.methods.proxy_purifier import losses
from dglmodels.methods.proxy_purifier.alignment import AlignConfig, align
from dglmodels.methods.proxy_purifier.fast_losses import AlignmentLoss, instance_loss_and_moments
from dglmodels.methods.proxy_purifier.folding import fold, folded_forward
from dglmodels.methods.proxy_purifier.head import HeadConfig, fit_head
from dglmodels.methods.proxy_purifier.joint import JointModel, head_inputs
from dglmodels.methods.proxy_purifier.model import ProxyPurifier
from dglmodels.methods.proxy_purifier.targets import TargetConfig, TextTargets
from dglmodels.nn.layers import Linear
from dglmodels.nn.members import Members
from dglmodels.spec.config import construct
from dglmodels.training.loop import Trainer
from tests.small import DATA, close, close_with_gradients, defaults, problem, runtime

Z = torch.randn(1, DATA.nodes, 10, generator=torch.Generator().manual_seed(0)).relu()
TEXT = torch.tensor(DATA.text).index_fill(1, torch.tensor([2]), 0.25)  # one constant dimension, as in MiniLM


def module(proxy=1, purifier=2, dropout=0.0, text_width=12, pack=None, width=8):
    sizes = {"proxy_depth": proxy, "proxy_width": 9, "purifier_depth": purifier, "purifier_width": width}
    net = ProxyPurifier(pack or runtime(), 10, text_width, purifier_dropout=dropout, **sizes)
    if net.scale is not None:
        net.scale.data.uniform_(0.5, 1.5, generator=torch.Generator().manual_seed(0))
    return net


def targets(text=TEXT, nodes="all", standardized=False, shuffled=False, smoothing=0):
    config = TargetConfig(nodes=nodes, standardized=standardized, shuffled=shuffled, smoothing=smoothing)
    return TextTargets(Members([0]), config, problem(), text)


def aligned(net, text_targets, **changes):
    config = construct(AlignConfig, defaults("proxy_purifier", "align") | changes)
    (history,) = align(Trainer(runtime()), net, config, Z, text_targets)
    return history.curves["loss"].y


def test_the_module_is_equations_2_and_3():
    net = module(proxy=1, purifier=2)
    (proxy,), (first, second) = net.proxy, net.purifier
    p_hat = Z @ proxy.weight + proxy.bias
    hidden = (torch.cat([Z, p_hat], 2) @ first.weight + first.bias).relu()
    close(net(Z), p_hat + net.scale * (hidden @ second.weight + second.bias))


def test_the_losses_equal_torchs():
    p, t, varying = module()(Z)[0], TEXT, [0, 1, *range(3, 12)]
    moments = losses.Moments.of(p[None]), losses.Moments.of(t[None])
    close(losses.instance_loss(p[None], t[None])[0], torch.nn.functional.mse_loss(p, t) * 12)
    fitted = [Normal(x[:, varying].mean(0), (x[:, varying].var(0, correction=0) + 1e-6).sqrt()) for x in (p, t)]
    close(losses.gaussian_kl(*moments)[0], kl_divergence(*fitted).sum())
    gaps = p.mean(0) - t.mean(0), p.var(0, correction=0) - t.var(0, correction=0)
    close(losses.moment_distance(*moments)[0], torch.cat(gaps).square().sum())

    def similarity(a, b):
        return torch.exp(-(a[:, None] - b).square().sum(2) / torch.pdist(t).square().median()).mean()

    expected = similarity(p, p) - 2 * similarity(p, t) + similarity(t, t)
    close(losses.mmd(p[None], t[None], losses.median_bandwidth(t[None]))[0], expected)


@pytest.mark.parametrize("dropout", [0.0, 0.4])
@pytest.mark.parametrize("purifier", [0, 1, 2, 4])
@pytest.mark.parametrize("proxy", [1, 2, 3])
def test_folding_keeps_the_outputs_and_the_gradients(proxy, purifier, dropout):
    pack = runtime(0, 1)
    net, z = module(proxy, purifier, dropout, pack=pack), Z.expand(2, -1, -1)
    ours = folded_forward(net, z)
    pack.clock.start_epoch(0)  # the same masks again
    close_with_gradients(ours.sin().sum(), net(z).sin().sum(), list(net.parameters()))


@pytest.mark.parametrize("regularizer", ["kl", "moments", "mmd", None])
@pytest.mark.parametrize("error", ["squared", "cosine"])
def test_the_fast_loss_equals_the_equations(error, regularizer):
    p, t = module()(Z).detach().requires_grad_(), TEXT[None]
    moments = losses.Moments.of(p), losses.Moments.of(t)
    errors = {"squared": losses.instance_loss(p, t), "cosine": losses.cosine_error(p, t)}
    regularizers = {
        "kl": losses.gaussian_kl(*moments),
        "moments": losses.moment_distance(*moments),
        "mmd": losses.mmd(p, t, losses.median_bandwidth(t)),
        None: 0,
    }
    fast = AlignmentLoss(error, regularizer, torch.tensor([0.3]), targets())
    close_with_gradients(fast(p, t), errors[error] + 0.3 * regularizers[regularizer], [p])


@pytest.mark.parametrize(("purifier", "width"), [(0, 8), (1, 8), (2, 8), (2, 4), (3, 4)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_alignment_follows_plain_adam_on_equation_6(purifier, width, dtype, monkeypatch):
    """Depths 0 and 1, and the narrow purifiers, train from covariances."""
    monkeypatch.setattr("dglmodels.methods.proxy_purifier.covariances._ROWS_AT_ONCE", 50)
    twin, text = module(1, purifier, width=width), TEXT.to(dtype)
    assert twin.has_narrow_branch == (width == 4)
    optimizer, expected = torch.optim.Adam(twin.parameters(), 0.01), []
    for _ in range(20):
        optimizer.zero_grad()
        expected.append(losses.alignment_loss(twin(Z), text[None].float(), 0.1)[0])
        expected[-1].backward()
        optimizer.step()
    found = aligned(module(1, purifier, width=width), targets(text), kl_weight=0.1, lr=0.01, epochs=20)
    close(found, torch.stack(expected))


@pytest.mark.parametrize("classifier_input", ["z", "p", "both"])
@pytest.mark.parametrize(("proxy", "purifier"), [(1, 0), (1, 3), (2, 1), (2, 2)])
def test_folding_the_head_in_keeps_the_logits(proxy, purifier, classifier_input):
    net, head = module(proxy, purifier), Linear(runtime(1), head_inputs(classifier_input, 10, 12), 3)
    stored = JointModel(None, head, net, None, classifier_input).readout().weights(0)
    inputs = {"z": Z, "p": net(Z), "both": torch.cat([Z, net(Z)], 2)}
    close(Readout.from_weights(stored)(Z), head(inputs[classifier_input]))


@pytest.mark.parametrize("purifier", [0, 2])
def test_a_head_on_wide_outputs_trains_as_if_they_were_formed(purifier):
    wide = Readout.from_weights(fold(module(purifier=purifier, text_width=50)).weights(0))
    config = HeadConfig(lr=0.01, weight_decay=0, epochs=20)
    folded, formed = (
        fit_head(Trainer(runtime(1)), config, z, through, problem().labels)[1][0]
        for z, through in ((Z, wide), (wide(Z), None))
    )
    close(folded.curves["loss"].y, formed.curves["loss"].y)


def test_a_small_kl_gradient_survives_bfloat16():
    torch.manual_seed(0)
    t, p = 0.05 * torch.randn(1, 4000, 16), (0.02 * torch.randn(1, 4000, 16)).bfloat16().requires_grad_()

    def pull(p, weight):
        error, moments = instance_loss_and_moments(p, t)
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
    full = aligned(module(), targets(), lr=0.01, epochs=120)
    batched = aligned(module(), targets(TEXT.half()), lr=0.01, epochs=40, batch_size=35)
    close(batched[-1], full[-1], 0.1)
