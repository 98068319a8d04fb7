"""The models as a researcher writes them with dgl.nn and torch. Each function returns one that trains."""

from __future__ import annotations

from collections.abc import Callable
from math import comb

import dglmodels  # noqa: F401 (it prepares `import dgl`)

# isort: split
import dgl
import numpy as np
import torch
import torch.nn.functional as F
from baseline.plain import Graph, ProxyPurifier, distill, evaluate, gaussian_kl
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn


class Net(nn.Module):
    def __init__(self, model: str, inputs: int, outputs: int, graph: dgl.DGLGraph) -> None:
        super().__init__()
        self.model, self.graph = model, graph if model in ("sage", "gin") else dgl.add_self_loop(graph)
        layers: dict[str, Callable[[int, int], nn.Module]] = {
            "gcn": dgl.nn.GraphConv,
            "sage": lambda a, b: dgl.nn.SAGEConv(a, b, "mean"),
            "gat": lambda a, b: dgl.nn.GATConv(a, b // 4, 4),
            "gin": lambda a, b: dgl.nn.GINConv(nn.Sequential(nn.Linear(a, 256), nn.ReLU(), nn.Linear(256, b))),
            "chebnet": lambda a, b: dgl.nn.ChebConv(a, b, 2, None),
        }
        layer = layers.get(model, nn.Linear)
        self.first, self.second = layer(inputs, 256), layer(256, outputs)
        self.sgc, self.smooth = (
            dgl.nn.SGConv(inputs, outputs, 2, cached=True),
            dgl.nn.GraphConv(1, 1, weight=False, bias=False),
        )
        self.gains = nn.Parameter(torch.ones(11))

    def forward(self, x: Tensor) -> Tensor:
        if self.model == "sgc":
            return self.sgc(self.graph, x)
        h = x
        for layer in (self.first, self.second):
            h = F.dropout(h if layer is self.first else h.relu(), 0.5, self.training)
            extra = [[2]] * (self.model == "chebnet")
            h = layer(h) if isinstance(layer, nn.Linear) else layer(self.graph, h, *extra).flatten(1)
        if self.model == "appnp":
            return dgl.nn.APPNPConv(2, 0.1)(self.graph, h)
        if self.model not in ("gprgnn", "bernnet"):
            return h
        total = 0 * h
        for j in range(11):
            term = h
            for _ in range((10 - j) * (self.model == "bernnet")):
                term = term - self.smooth(self.graph, term)
            total = total + self.gains[j] * term * (comb(10, j) / 1024 if self.model == "bernnet" else 1)
            h = self.smooth(self.graph, h) + (h if self.model == "bernnet" else 0)
        return total


def stepper(*modules: nn.Module) -> Callable[[Tensor], None]:
    optimizer = torch.optim.Adam(nn.ModuleList(modules).parameters(), 1e-3, weight_decay=5e-4)

    def step(loss: Tensor) -> None:
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return step


def supervised(graph: dgl.DGLGraph, data: Graph, model: str, head: bool, joint: bool = False) -> Callable[[], None]:
    x, y, classes = data.x, data.y, data.classes
    net = Net(model, x.shape[1], 256 if head else classes, graph)
    classify = nn.Sequential(nn.ReLU(), nn.Dropout(0.5), nn.Linear(256, classes)) if head else nn.Identity()
    module = ProxyPurifier(256, 384, 2, 512)
    step = stepper(net, classify, module)
    if model == "sgc":
        net(x)  # fills its cache, which no later epoch pays for

    def epoch() -> None:
        z = net.train()(x)
        loss = F.cross_entropy(classify.train()(z)[data.train], y[data.train])
        if joint:
            p = module(z.relu())
            loss = loss + F.mse_loss(p, data.text) + 1e-3 * gaussian_kl(p, data.text)
        step(loss)
        with torch.no_grad():
            (classify.eval()(net.eval()(x))[data.val].argmax(1) == y[data.val]).float().mean().item()

    return epoch


class DeepGCN(nn.Module):
    """Luo et al.'s GCN for Minesweeper: 12 layers of width 64, with residuals and batch norm."""

    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__()
        widths = [inputs] + [64] * 11
        self.convs = nn.ModuleList(dgl.nn.GraphConv(width, 64) for width in widths)
        self.residuals = nn.ModuleList(nn.Linear(width, 64) for width in widths)
        self.norms = nn.ModuleList(nn.BatchNorm1d(64) for _ in widths)
        self.classify = nn.Linear(64, classes)

    def forward(self, graph: dgl.DGLGraph, h: Tensor) -> Tensor:
        for conv, residual, norm in zip(self.convs, self.residuals, self.norms):
            h = F.dropout(norm(conv(graph, h) + residual(h)).relu(), 0.2, self.training)
        return self.classify(h)


def deep_gcn(graph: dgl.DGLGraph, data: Graph, epochs: int) -> Callable[[], object]:
    net, looped, x, y = DeepGCN(data.x.shape[1], data.classes), dgl.add_self_loop(graph), data.x, data.y
    step = stepper(net)

    def epoch() -> None:
        step(F.cross_entropy(net.train()(looped, x)[data.train], y[data.train]))
        with torch.no_grad():
            probabilities = net.eval()(looped, x)[data.val].softmax(1)
        roc_auc_score(y[data.val], probabilities[:, 1] if data.classes == 2 else probabilities, multi_class="ovr")

    return lambda: [epoch() for _ in range(epochs)]


def alignment(text: Tensor, batch_size: int | None = None, mmd: bool = False) -> Callable[[], None]:
    z, module = torch.rand(len(text), 256), ProxyPurifier(256, text.shape[1], 2, 512)
    step = stepper(module)

    def discrepancy(p: Tensor, t: Tensor) -> Tensor:
        p, t = (each[:: -(-len(each) // 1024)] for each in (p, t))
        return sum(
            sign * torch.cdist(a, b).square().neg().exp().mean() for a, b, sign in ((p, p, 1), (p, t, -2), (t, t, 1))
        )

    def epoch() -> None:
        for rows in torch.randperm(len(z)).split(batch_size) if batch_size else [slice(None)]:
            p, t = module(z[rows]), text[rows]
            step((p - t).square().sum(1).mean() + 1e-3 * (discrepancy if mmd else gaussian_kl)(p, t))

    return epoch


def distillation(data: Graph, epochs: int) -> Callable[[], object]:
    """On made-up eigenpairs, since the dense solver cannot take a large graph."""
    nodes, labels = len(data.y), torch.arange(60) % data.classes
    eigen = np.arange(nodes), np.linspace(0, 2, 60), np.random.default_rng(0).standard_normal((nodes, 60))
    return lambda: distill(data, eigen, torch.rand(60, data.x.shape[1]), labels, 0, epochs=epochs)


def evaluation(data: Graph, epochs: int) -> Callable[[], object]:
    labels = torch.arange(60) % data.classes
    return lambda: evaluate(data, torch.eye(60), torch.rand(60, data.x.shape[1]), labels, 0, epochs)
