"""Both papers' equations, written out literally for one model. The fast paths must agree with them."""

import torch
import torch.nn.functional as F


def perceptron(x, layers):
    for depth, (weight, bias) in enumerate(layers):
        x = (x.relu() if depth else x) @ weight + bias
    return x


def proxy_purifier(z, proxy, purifier, scale):
    coarse = perceptron(z, proxy)
    return coarse + scale * perceptron(torch.cat([z, coarse], 1), purifier) if purifier else coarse


def kl(p, t):
    spread = t.var(0, correction=0)
    ours, theirs = p.var(0, correction=0) + 1e-6, spread + 1e-6
    terms = torch.log(theirs / ours) + (ours + (p.mean(0) - t.mean(0)) ** 2) / theirs - 1
    return terms[spread > 1e-3 * spread.mean()].sum() / 2


def moments(p, t):
    return ((p.mean(0) - t.mean(0)) ** 2).sum() + ((p.var(0, correction=0) - t.var(0, correction=0)) ** 2).sum()


def mmd(p, t):
    bandwidth = (torch.pdist(t) ** 2).median()
    pairs = [(p, p, 1), (p, t, -2), (t, t, 1)]
    return sum(sign * torch.exp(-((a[:, None] - b) ** 2).sum(2) / bandwidth).mean() for a, b, sign in pairs)


def alignment(p, t, weight, regularizer=kl):
    return ((p - t) ** 2).sum(1).mean() + weight * regularizer(p, t)


def eigenbasis_loss(real_vectors, real_x, u, x):
    """With the K x d x d tensors."""
    real, ours = F.normalize(real_vectors.T @ real_x, dim=1), F.normalize(u.T @ x, dim=1)
    return ((real[:, :, None] * real[:, None] - ours[:, :, None] * ours[:, None]) ** 2).mean()


def class_directions(vectors, values, x, rows, labels, classes):
    filtered = vectors @ torch.diag(1 - values) @ vectors.T @ x
    return F.normalize(F.one_hot(labels, classes).T.to(x) @ filtered[rows], dim=1)


def discrimination_loss(real_directions, directions):
    return ((real_directions @ directions.T - torch.eye(len(directions))) ** 2).mean()


def orthogonality_loss(u):
    return ((u.T @ u - torch.eye(u.shape[1])) ** 2).mean()
