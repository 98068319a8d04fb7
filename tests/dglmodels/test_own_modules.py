"""An ordinary module trains as it does in a plain loop."""

import copy
import inspect

import pytest
import torch
import torch.nn.functional as F
from torch_geometric.data import Data
from torch_geometric.utils import dropout_edge

from dglmodels.classifier.build import new_classifier
from dglmodels.classifier.config import FitConfig
from dglmodels.classifier.fit import fit
from dglmodels.training.loop import Trainer
from tests.dglmodels.ordinary_modules import UNUSUAL, USUAL, DglNet, PygNet
from tests.small import DATA, backbone_params, close, problem, runtime

pytestmark = pytest.mark.usefixtures("as_on_a_large_graph")
EPOCHS = 8


def trained(model, small, **more):
    """Its history, its backbone, and a copy of the module from before the training."""
    params = backbone_params(model, **{"head": False, "hops": 2, "epochs": EPOCHS, "weight_decay": 0.01} | more)
    running = runtime()
    classifier = new_classifier(running, small, params)
    untrained = copy.deepcopy(classifier.backbone.module)
    (history,) = fit(Trainer(running), classifier, small, FitConfig.of(params))
    return history, classifier.backbone, untrained


def plain_call(module, small):
    graph, x = small.graph.dgl, torch.tensor(DATA.x)
    edge_index, first = torch.stack(graph.edges()), next(iter(inspect.signature(module.forward).parameters))
    if first == "data":
        return module(Data(x, edge_index))
    if first == "x":
        return module(x, edge_index)
    graph = graph.add_self_loop().reorder_graph(edge_permute_algo="src").reorder_graph(edge_permute_algo="dst")
    return module([graph] * 2 if first == "blocks" else graph, x)


def plain_losses(module, small, optimizer=None, before_step=lambda: None, smoothing=0.0):
    nodes, labels = small.labels.train.rows[0], small.labels.train.y[0]
    optimizer, losses = optimizer or torch.optim.Adam(module.parameters(), 0.02, weight_decay=0.01), []
    for _ in range(EPOCHS):
        optimizer.zero_grad()
        loss = F.cross_entropy(plain_call(module, small)[nodes], labels, label_smoothing=smoothing)
        loss.backward()
        before_step()
        optimizer.step()
        losses.append(loss.item())
    return losses


@pytest.mark.parametrize("sparse", [True, False])
@pytest.mark.parametrize("model", USUAL + UNUSUAL)
def test_losses_equal_the_plain_loops(model, sparse):
    small = problem(sparse=sparse)
    history, backbone, untrained = trained(model, small)
    close(history.curves["loss"].y, plain_losses(untrained, small), 1e-4)
    assert backbone.runner.is_fast or model in UNUSUAL


@pytest.mark.parametrize(
    ("name", "optimizer"),
    [("adamw", torch.optim.AdamW), ("sgd", lambda *given, **named: torch.optim.SGD(*given, **named, momentum=0.9))],
)
def test_optimizer_schedule_clip_and_smoothing_equal_torchs(name, optimizer):
    small = problem()
    settings = {"optimizer": name, "schedule": "cosine", "warmup": 3, "clip": 0.1, "label_smoothing": 0.2, "lr": 0.1}
    history, _, module = trained(DglNet, small, **settings)
    reference = optimizer(module.parameters(), 0.1, weight_decay=0.01)
    rates = iter([0.1 / 3, 0.2 / 3, 0.1, *(0.05 * (1 + torch.cos(torch.pi * torch.arange(5) / 5))).tolist()])

    def before_step():
        torch.nn.utils.clip_grad_norm_(module.parameters(), 0.1)
        reference.param_groups[0]["lr"] = next(rates)

    close(history.curves["loss"].y, plain_losses(module, small, reference, before_step, smoothing=0.2), 1e-5)


class Drops(PygNet):
    def forward(self, x, edge_index):
        x = F.dropout(x, 0.25, self.training)
        if self.training:
            self.seen.append(x.clone())
        self.first.cached = False
        return super().forward(x, dropout_edge(edge_index, 0.2, training=self.training)[0])


@pytest.mark.parametrize("sparse", [True, False])
def test_dropout_keeps_its_rate_and_scale_differs_by_epoch_and_repeats_by_seed(sparse, monkeypatch):
    monkeypatch.setattr(Drops, "seen", [], raising=False)
    histories = [trained(Drops, problem(sparse=sparse))[0] for _ in range(2)]
    assert histories[0] == histories[1]
    x, seen = torch.tensor(DATA.x), torch.stack(Drops.seen[:EPOCHS])
    assert 0.73 < (seen != 0).sum() / (EPOCHS * (x != 0).sum()) < 0.77 and not seen[0].equal(seen[1])
    close(seen, (seen != 0) * x / 0.75)


class Regularized(DglNet):
    def forward(self, graph, x):
        outputs = super().forward(graph, x)
        self.extra_losses = {"size": outputs.square().mean(), "own": lambda rows, y: F.cross_entropy(outputs[rows], y)}
        return outputs


def test_extra_losses_are_weighted_and_each_has_its_curve():
    small = problem()
    curves = trained(Regularized, small, **{"losses.size": 0.5})[0].curves
    labels, size, own = (torch.tensor(curves[f"{name}_loss"].y) for name in ("labels", "size", "own"))
    close(curves["loss"].y, labels + 0.5 * size + own)
    close(own, labels)
    without = trained(Regularized, small, **{"losses.size": 0, "losses.own": 0})[0].curves
    assert without["loss"] == trained(DglNet, small)[0].curves["loss"] and without["size_loss"].y[-1] > size[-1]
    with pytest.raises(ValueError, match=r"losses.sise: .*size"):
        trained(Regularized, small, **{"losses.sise": 1})


@pytest.mark.parametrize("model", USUAL)
def test_a_sample_that_holds_every_neighbour_gives_the_whole_graphs_first_loss(model):
    small = problem()
    whole = trained(model, small)[0].curves["loss"].y
    sampled = trained(model, small, batch_size=1000, fanout=1000, hops=3)[0].curves["loss"].y
    close(sampled, whole, 1e-4)


def test_small_samples_learn_and_repeat():
    first, second = (trained(PygNet, problem(), batch_size=8, fanout=2)[0] for _ in range(2))
    assert first == second and first.curves["loss"].y[-1] < 0.7 * first.curves["loss"].y[0]
