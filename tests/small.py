"""Small problems for the tests of the models."""

import numpy as np
import torch

from dglmodels.data.demo import generate
from dglmodels.data.features import compact
from dglmodels.data.splits import make_split
from dglmodels.methods.registry import built_in_method
from dglmodels.nn.features import as_features
from dglmodels.nn.graph import Graph
from dglmodels.nn.members import Members
from dglmodels.nn.runtime import Runtime
from dglmodels.spec.config import section
from dglmodels.training.labels import Labels
from dglmodels.training.problem import Problem

DATA = generate(nodes=120, edges=170, classes=3, words=40, text_width=12)
LABELS = {
    "classification": np.minimum(DATA.y, 1),
    "multilabel": np.stack([DATA.y == 0, DATA.y < 2], 1).astype(np.int8),
    "regression": (100 * DATA.y + DATA.x.sum(1))[:, None].astype(np.float32),
}
CPU = torch.device("cpu")


def problem(seeds=(0,), split="given", sparse=True, device=CPU, data=DATA):
    splits = [make_split(split, data.y, data.roles, seed) for seed in seeds]
    labels = Labels(data.y, splits, split == "given", device)
    return Problem(
        Graph.from_edges(data.edges, data.nodes, device),
        as_features(compact(data.x) if sparse else data.x, device),
        labels,
    )


def runtime(*seeds, dtype=torch.float32):
    return Runtime(Members(seeds or [0]), dtype)


def defaults(method, section_name):
    """One section of a built-in method's declared defaults."""
    return section({param.name: param.default for param in built_in_method(method).params}, section_name)


def backbone_params(model, **changes):
    declared = {name: value for name, value in defaults("supervised", "backbone").items() if "*" not in name}
    small = {"model": model, "width": 16, "order": 3, "parts": 5, "epochs": 20, "dropout": 0.1, "lr": 0.02}
    return declared | small | changes


def dense_smoothing(data=DATA):
    adjacency = np.eye(data.nodes)
    adjacency[tuple(data.edges)] = adjacency[tuple(data.edges[::-1])] = 1
    scale = adjacency.sum(1) ** -0.5
    return torch.tensor(scale[:, None] * adjacency * scale, dtype=torch.float32)


def close(ours, theirs, tolerance=1e-5):
    """Relative to the largest entry, so that small gradients are held to the same standard."""
    ours, theirs = torch.as_tensor(ours).detach().double(), torch.as_tensor(theirs).detach().double()
    torch.testing.assert_close(ours, theirs, rtol=0, atol=tolerance * max(float(theirs.abs().max()), 1e-30))


def close_with_gradients(ours, theirs, leaves, tolerance=1e-5):
    """Two scalars, and their gradients by each leaf."""
    close(ours, theirs, tolerance)
    gradients = [torch.autograd.grad(v, leaves, retain_graph=True, materialize_grads=True) for v in (ours, theirs)]
    for mine, expected in zip(*gradients):
        close(mine, expected, tolerance)
