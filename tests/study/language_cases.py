"""A small study of each method that uses a language model, and a graph with texts for it."""

import numpy as np

from tests.small import DATA

_GNN = {"backbone.epochs": 6, "backbone.width": 8, "backbone.layers": 2}
_TUNED = {"encoder.epochs": 2, "encoder.lr": 1e-2, "generator.new_tokens": 3}
RIVALS = {
    "engine": {
        "engine.projection": 8,
        "engine.width": 8,
        "engine.epochs": 6,
        "engine.batch_size": 16,
        "engine.lr": 0.02,
    },
    "tape": _GNN | _TUNED,
    "ofa": {"ofa.width": 8, "ofa.layers": 3, "ofa.epochs": 6, "ofa.batch_size": 16, "ofa.lr": 0.02},
    "graphadapter": {"pretrain.epochs": 2, "pretrain.tokens": 3, "decoder.kept_tokens": 4, "adapter.epochs": 6},
    "lingugkd": {
        "student.width": 8,
        "student.epochs": 6,
        "student.lr": 0.02,
        "teacher.batch_size": 24,
        "teacher.lr": 0.01,
    },
    "login": _GNN | _TUNED | {"login.gnns": 2, "login.share": 0.5, "login.cosine": 0.9},
    "graphgpt": {"projector.epochs": 2, "grounding.epochs": 2, "matching.epochs": 1, "matching.batch_size": 60},
    "patton": {"pretrain.lr": 1e-3, "classify.epochs": 2, "classify.lr": 1e-2},
}
ROLES = {
    "engine": ["encoder"],
    "tape": ["encoder", "generator"],
    "ofa": ["encoder"],
    "graphadapter": ["decoder"],
    "lingugkd": ["decoder"],
    "login": ["encoder", "generator"],
    "graphgpt": ["decoder"],
    "patton": ["encoder"],
}
NAMES = ["ant", "small bee", "large cat animal"]


def texts_of(data):
    """Each node's words, and one node with none."""
    texts = [" ".join(f"word{word % 40}" for word in np.flatnonzero(row)) for row in data.x]
    return ["", *texts[1:]]


def save_text_graph(path, y=None, data=DATA, texts=None):
    roles = {name: data.roles == role for role, name in enumerate(("train", "val", "test"), 1)}
    np.savez(path, edges=data.edges, x=data.x, y=data.y if y is None else y, text=texts or texts_of(data), **roles)
    return str(path)


def rival_params(method, models):
    params = RIVALS[method] | {f"{role}.model": models[role] for role in ROLES[method]}
    if method not in ("engine", "patton"):
        params["prompt.classes"] = NAMES
    if method == "graphgpt":
        params["text.encoder"] = models["encoder"]
    return params
