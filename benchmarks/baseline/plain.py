"""Both methods in plain PyTorch, one configuration at a time, straight from the equations.

This is what a careful researcher writes without a study system. It is the numerical reference
for the project's fast paths and the denominator of its speed ratios. It is not tuned.
"""

from __future__ import annotations

import copy
import math
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import f1_score
from torch import Tensor, nn


@dataclass
class Graph:
    adjacency: sp.csr_matrix  # symmetric, binary, no self-loops
    x: Tensor
    y: Tensor
    train: Tensor
    val: Tensor
    test: Tensor
    text: Tensor | None = None

    @property
    def classes(self) -> int:
        return int(self.y.max()) + 1


def load(path: str, device: str = "cpu") -> Graph:
    """Read an .npz holding edges [2, E], x, y, the train/val/test node ids and, optionally, text."""
    data = np.load(path)
    n, (src, dst) = len(data["y"]), data["edges"]
    adjacency = sp.csr_matrix((np.ones(len(src)), (src, dst)), shape=(n, n))
    adjacency = ((adjacency + adjacency.T) > 0).astype(np.float64).tolil()
    adjacency.setdiag(0)
    ids = {k: torch.tensor(data[k], device=device).long() for k in ("y", "train", "val", "test")}
    dense = {k: torch.tensor(data[k], device=device).float() for k in ("x", "text") if k in data}
    return Graph(adjacency.tocsr(), **ids, **dense)


def normalize(adjacency: sp.spmatrix) -> sp.csr_matrix:
    looped = adjacency + sp.eye(adjacency.shape[0])
    scale = sp.diags(np.asarray(looped.sum(1)).ravel() ** -0.5)
    return (scale @ looped @ scale).tocsr()


def operator(graph: Graph) -> Tensor:
    a = normalize(graph.adjacency)
    return torch.sparse_csr_tensor(a.indptr, a.indices, a.data, a.shape, dtype=torch.float32, device=graph.x.device)


class GCN(nn.Module):
    """Two layers. With `a` left out it is an MLP."""

    def __init__(self, inputs: int, hidden: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.w1 = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, hidden)))
        self.w2 = nn.Parameter(nn.init.xavier_uniform_(torch.empty(hidden, outputs)))
        self.b1, self.b2 = nn.Parameter(torch.zeros(hidden)), nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor, a: Tensor | None = None) -> Tensor:
        h = F.dropout(x, self.dropout, self.training) @ self.w1
        h = F.relu((h if a is None else a @ h) + self.b1)
        h = F.dropout(h, self.dropout, self.training) @ self.w2
        return (h if a is None else a @ h) + self.b2


def fit(model: nn.Module, loss, val_accuracy, epochs: int, lr: float, weight_decay: float) -> float:
    """Train with Adam, validate every epoch and keep the first best epoch's weights."""
    optimizer = torch.optim.Adam(model.parameters(), lr=lr, weight_decay=weight_decay)
    best, weights = -1.0, None
    for _ in range(epochs):
        model.train()
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
        model.eval()
        with torch.no_grad():
            accuracy = val_accuracy()
        if accuracy > best:
            best, weights = accuracy, copy.deepcopy(model.state_dict())
    model.load_state_dict(weights)
    return best


def accuracy(logits: Tensor, y: Tensor) -> float:
    return (logits.argmax(1) == y).float().mean().item()


def scores(logits: Tensor, graph: Graph) -> dict[str, float]:
    result = {}
    for name, ids in (("val", graph.val), ("test", graph.test)):
        truth, predicted = graph.y[ids].cpu(), logits[ids].argmax(1).cpu()
        result[f"{name}_accuracy"] = accuracy(logits[ids], graph.y[ids])
        result[f"{name}_macro_f1"] = float(f1_score(truth, predicted, average="macro"))
    return result


# Proxy-Purifier


def pretrain(graph: Graph, seed: int, width: int = 256, epochs: int = 200) -> tuple[Tensor, dict]:
    """Train a GCN with a linear classifier; return its frozen embeddings and its own scores."""
    torch.manual_seed(seed)
    a, x, y = operator(graph), graph.x, graph.y
    encoder, classifier = GCN(x.shape[1], width, width, 0.5), nn.Linear(width, graph.classes)
    model = nn.ModuleList([encoder, classifier]).to(x.device)

    def logits() -> Tensor:
        return classifier(F.dropout(F.relu(encoder(x, a)), 0.5, model.training))

    fit(
        model,
        lambda: F.cross_entropy(logits()[graph.train], y[graph.train]),
        lambda: accuracy(logits()[graph.val], y[graph.val]),
        epochs,
        lr=1e-2,
        weight_decay=5e-4,
    )
    with torch.no_grad():
        return F.relu(encoder(x, a)), scores(logits(), graph)


class ProxyPurifier(nn.Module):
    def __init__(self, inputs: int, outputs: int, depth: int, hidden: int) -> None:
        super().__init__()
        self.proxy = nn.Linear(inputs, outputs)
        layers, width = [], inputs + outputs
        for _ in range(depth - 1):
            layers += [nn.Linear(width, hidden), nn.ReLU(), nn.Dropout(0.1)]
            width = hidden
        self.purifier = nn.Sequential(*layers, nn.Linear(width, outputs))
        self.scale = nn.Parameter(torch.ones(outputs))

    def forward(self, z: Tensor) -> Tensor:
        coarse = self.proxy(z)
        return coarse + self.scale * self.purifier(torch.cat([z, coarse], 1))


def gaussian_kl(p: Tensor, t: Tensor, eps: float = 1e-6) -> Tensor:
    """Dimensions that the encoder leaves constant are skipped: they would outweigh all the others."""
    spread = t.var(0, correction=0)
    var_p, var_t = p.var(0, correction=0) + eps, spread + eps
    shift = (p.mean(0) - t.mean(0)) ** 2
    terms = (var_t / var_p).log() + (var_p + shift) / var_t - 1
    return 0.5 * (terms * (spread > 1e-3 * spread.mean())).sum()


def compress(
    graph: Graph,
    z: Tensor,
    seed: int,
    kl_weight: float = 1e-3,
    depth: int = 2,
    hidden: int = 512,
    align_lr: float = 1e-4,
    align_epochs: int = 200,
    head_lr: float = 5e-4,
    head_epochs: int = 300,
    batch_size: int | None = None,
) -> dict[str, float]:
    """Stage 1 on all nodes (full batch by default), then stage 2: a linear head on the frozen output."""
    torch.manual_seed(seed)
    t, y = graph.text, graph.y
    module = ProxyPurifier(z.shape[1], t.shape[1], depth, hidden).to(z.device)
    optimizer = torch.optim.Adam(module.parameters(), lr=align_lr)
    for _ in range(align_epochs):
        order = torch.randperm(len(z), device=z.device) if batch_size else None
        for rows in order.tensor_split(len(z) // batch_size) if batch_size else [slice(None)]:
            optimizer.zero_grad()
            p = module(z[rows])
            loss = (p - t[rows]).square().sum(1).mean() + kl_weight * gaussian_kl(p, t)
            loss.backward()
            optimizer.step()
    with torch.no_grad():
        p = module.eval()(z)
    head = nn.Linear(p.shape[1], graph.classes).to(z.device)
    p_train, p_val = p[graph.train], p[graph.val]
    fit(
        head,
        lambda: F.cross_entropy(head(p_train), y[graph.train]),
        lambda: accuracy(head(p_val), y[graph.val]),
        head_epochs,
        head_lr,
        weight_decay=0.0,
    )
    with torch.no_grad():
        return scores(head(p), graph) | {"align_loss": loss.item()}


# GDEM


def spectrum(graph: Graph) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Node ids, eigenvalues and eigenvectors of the largest component's normalized Laplacian."""
    _, component = connected_components(graph.adjacency)
    nodes = np.flatnonzero(component == np.bincount(component).argmax())
    laplacian = np.eye(len(nodes)) - normalize(graph.adjacency[nodes][:, nodes]).toarray()
    return nodes, *np.linalg.eigh(laplacian)


def synthetic_labels(graph: Graph, size: int) -> Tensor:
    counts = torch.bincount(graph.y[graph.train])
    share = (counts * size // len(graph.train)).clamp(min=1)
    share[counts.argmax()] += size - share.sum()
    return torch.repeat_interleave(share)


def initial_features(graph: Graph, labels: Tensor, seed: int) -> Tensor:
    """Features that an MLP trained on the real nodes assigns to `labels` (Citeseer's settings)."""
    torch.manual_seed(seed)
    x, y = graph.x, graph.y
    mlp = GCN(x.shape[1], 256, graph.classes, 0.0).to(x.device)
    x_train, x_val = x[graph.train], x[graph.val]
    fit(
        mlp,
        lambda: F.cross_entropy(mlp(x_train), y[graph.train]),
        lambda: accuracy(mlp(x_val), y[graph.val]),
        100,
        lr=0.05,
        weight_decay=5e-4,
    )
    features = nn.init.xavier_uniform_(torch.empty(len(labels), x.shape[1], device=x.device))
    optimizer = torch.optim.Adam([features.requires_grad_()], lr=5e-3, weight_decay=0.05)
    for _ in range(200):
        optimizer.zero_grad()
        F.cross_entropy(mlp(features), labels).backward()
        optimizer.step()
    return features.detach()


def initial_basis(labels: Tensor, k: int, seed: int) -> Tensor:
    """The k lowest Laplacian eigenvectors of a block model with one block a class."""
    block = labels.cpu().numpy()
    inside = 1 / (block.max() + 1)
    chance = np.where(block[:, None] == block[None], inside, inside / 3)
    upper = np.triu(np.random.default_rng(seed).random(chance.shape) < chance, 1)
    a = normalize(sp.csr_matrix(upper + upper.T, dtype=np.float64)).toarray()
    return torch.tensor(np.linalg.eigh(np.eye(len(a)) - a)[1][:, :k], device=labels.device).float()


def class_directions(h: Tensor, y: Tensor, classes: int) -> Tensor:
    return F.normalize(F.one_hot(y, classes).T.to(h.dtype) @ h, dim=1)


def distill(
    graph: Graph,
    eigen: tuple,
    features: Tensor,
    labels: Tensor,
    seed: int,
    eigenvectors: int = 60,
    low_share: float = 0.8,
    alpha: float = 0.05,
    beta: float = 1e-5,
    gamma: float = 0.5,
    epochs: int = 1500,
    basis_steps: int = 10,
    feature_steps: int = 15,
    basis_lr: float = 5e-4,
    feature_lr: float = 5e-4,
    literal: bool = False,
) -> tuple[Tensor, Tensor]:
    """Return the synthetic adjacency and features. The defaults are for Citeseer at 60 nodes.

    `literal` builds the K x d x d covariance tensors as the equation and its authors' code do;
    otherwise the same value comes from |aa' - bb'|^2 = |a|^4 + |b|^4 - 2 (a.b)^2.
    """
    device, k, classes = graph.x.device, eigenvectors, graph.classes
    nodes, values, vectors = eigen
    low = math.ceil(k * low_share)
    keep = np.r_[:low, len(values) - (k - low) : len(values)]
    values, vectors = (torch.tensor(v, device=device).float() for v in (values[keep], vectors[:, keep]))
    nodes = torch.tensor(nodes, device=device)
    projected = vectors.T @ graph.x[nodes]
    labelled = torch.isin(nodes, graph.train)
    filtered = vectors[labelled] @ ((1 - values)[:, None] * projected)
    real_classes = class_directions(filtered, graph.y[nodes][labelled], classes)
    real = F.normalize(projected, dim=1)
    real_covariance = real[:, :, None] * real[:, None] if literal else None

    u, x = initial_basis(labels, k, seed).requires_grad_(), features.clone().requires_grad_()
    optimizers = torch.optim.Adam([u], lr=basis_lr), torch.optim.Adam([x], lr=feature_lr)
    eye_k, eye_c = torch.eye(k, device=device), torch.eye(classes, device=device)
    for step in range(epochs):
        projected = u.T @ x
        mine = F.normalize(projected, dim=1)
        if literal:
            matching = F.mse_loss(torch.bmm(mine[:, :, None], mine[:, None]), real_covariance)
        else:
            matching = (2 - 2 * (mine * real).sum(1) ** 2).mean() / x.shape[1] ** 2
        directions = class_directions(u @ ((1 - values)[:, None] * projected), labels, classes)
        discrimination = F.mse_loss(real_classes @ directions.T, eye_c)
        loss = alpha * matching + beta * discrimination + gamma * F.mse_loss(u.T @ u, eye_k)
        u.grad = x.grad = None
        loss.backward()
        optimizers[step % (basis_steps + feature_steps) >= basis_steps].step()
    u = u.detach()
    return torch.eye(len(u), device=device) - (u * values) @ u.T, x.detach()


def evaluate(
    graph: Graph, adjacency: Tensor, features: Tensor, labels: Tensor, seed: int, epochs: int = 2000
) -> dict[str, float]:
    """Train a GCN on the synthetic graph; select and score it on the real one."""
    torch.manual_seed(seed)
    a, x = operator(graph), graph.x
    model = GCN(x.shape[1], 256, graph.classes, 0.5).to(x.device)
    fit(
        model,
        lambda: F.cross_entropy(model(features, adjacency), labels),
        lambda: accuracy(model(x, a)[graph.val], graph.y[graph.val]),
        epochs,
        lr=1e-2,
        weight_decay=5e-4,
    )
    with torch.no_grad():
        return scores(model(x, a), graph)
