"""A small study of every built-in method and backbone, and a way to run it in this process."""

import numpy as np

from dglmodels.backbones.registry import BACKBONES
from dglmodels.condensation.spec import EVALUATOR
from study.design.blueprint import Blueprint
from study.in_process import run_packed
from study.options import WorkerOptions
from study.spec.study import load_study
from tests.small import DATA, close

BACKBONE = {"backbone.width": 16, "backbone.epochs": 20}
ALIGN = BACKBONE | {"purifier.width": 8, "align.epochs": 20, "head.epochs": 20}
JOINT = BACKBONE | {"purifier.width": 8, "purifier.depth": 2, "align.mode": "joint"}
STUDENT = BACKBONE | {"teachers.width": 8, "teachers.epochs": 12}
SWITCHES = {
    "backbone.residual": True,
    "backbone.norm": "batch",
    "backbone.input_linear": True,
    "backbone.jumping_knowledge": True,
}
EVALUATE = {"evaluate.epochs": 20, "distill.nodes": 9}
NARROW = EVALUATE | {"evaluate.width": 16}
DISTILL = {"distill.epochs": 20, "distill.basis_steps": 4, "distill.feature_steps": 4}
GDEM = DISTILL | {"init.epochs": 10, "init.mlp_epochs": 10}
SFGC = {
    "experts.count": 2,
    "experts.width": 16,
    "experts.starts": 2,
    "experts.spacing_epochs": 2,
    "experts.span_epochs": 6,
    "experts.lr": 0.01,
    "sfgc.student_steps": 3,
    "sfgc.epochs": 12,
    "sfgc.keep": "last",
}

CASES = {
    **{
        model: (
            "supervised",
            BACKBONE
            | {"backbone.model": model}
            | {"cobformer": {"backbone.parts": 5}, "difformer": {"backbone.layers": 2}}.get(model, {}),
            {"backbone.dropout": [0.2, 0]},
        )
        for model in BACKBONES
    },
    "switches": (
        "supervised",
        BACKBONE | SWITCHES | {"backbone.model": "sage", "data.direction": "both"},
        {"backbone.input_dropout": [0.2, 0], "backbone.patience": [3, 50]},
    ),
    "training options": (
        "supervised",
        BACKBONE | {"backbone.optimizer": "adamw", "backbone.schedule": "cosine", "backbone.warmup": 4},
        {"backbone.clip": [0.05, None], "backbone.label_smoothing": [0, 0.2]},
    ),
    "frozen": ("proxy_purifier", ALIGN, {"align.kl_weight": [0.1, 1e-3]}),
    "closed form": (
        "proxy_purifier",
        BACKBONE | {"purifier.depth": 1, "align.epochs": 20, "head.epochs": 20},
        {"head.lr": [0.1, 0.01]},
    ),
    "minibatch": (
        "proxy_purifier",
        ALIGN | {"align.batch_size": 30, "align.regularizer": "mmd", "align.targets": "shuffled"},
        {"align.lr": [0.01, 0.001]},
    ),
    "training nodes": (
        "proxy_purifier",
        ALIGN | {"align.nodes": "train", "align.smoothing": 1, "align.loss": "cosine"},
        {"purifier.dropout": [0, 0.3]},
    ),
    "joint": (
        "proxy_purifier",
        JOINT | {"align.classifier_input": "both", "align.batch_size": 50},
        {"align.weight": [0, 10]},
    ),
    "joint with and without dropout": ("proxy_purifier", JOINT, {"backbone.dropout": [0, 0.5]}),
    "student": ("text_student", STUDENT, {"imitation.weight": [1, 3], "teachers.lr": [0.01, 0.03]}),
    "student without text": (
        "text_student",
        STUDENT | {"teachers.text": "none", "imitation.nodes": "unscored"},
        {"imitation.temperature": [0.5, 1]},
    ),
    "gdem": ("gdem", NARROW | GDEM, {"distill.eigenvectors": [4, 9]}),
    "centres": ("gdem", NARROW | DISTILL | {"distill.epochs": 12}, {"distill.eigenvectors": [4, 9]}),
    **{
        f"evaluator {m}": (
            "random",
            (EVALUATE if m == "sgc" else NARROW) | {"evaluate.model": m},
            {"evaluate.lr": [0.01, 0.03]},
        )
        for m in EVALUATOR.backbones
    },
    "herding": ("herding", NARROW, {}),
    "kcenter": ("kcenter", NARROW, {}),
    "coarsening": ("coarsening", NARROW | {"distill.nodes": 60}, {}),
    "gcond": (
        "gcond",
        NARROW | {"gcond.epochs": 14, "gcond.outer_steps": 2, "gcond.inner_steps": 2},
        {"gcond.feature_lr": [1e-4, 1e-3]},
    ),
    "matched gcn": (
        "gcond",
        NARROW | {"distill.matched": "gcn", "gcond.epochs": 12, "gcond.outer_steps": 2, "gcond.inner_steps": 1},
        {},
    ),
    "sfgc": ("sfgc", NARROW | SFGC, {"sfgc.student_lr": [0.01, 0.03]}),
    "sgdd": (
        "sgdd",
        NARROW
        | {"sgdd.epochs": 12, "sgdd.outer_steps": 2, "sgdd.inner_steps": 2, "sgdd.keep": "last", "evaluate.lr": 0.1},
        {"sgdd.smoothness_weight": [0, 0.1]},
    ),
    "gecc": ("gecc", NARROW | {"gecc.restarts": 3, "gecc.steps": 20}, {}),
    "whole": ("whole", {"evaluate.epochs": 20, "evaluate.width": 16}, {}),
}


def save_graph(path, y=None, data=DATA, **more):
    roles = {name: data.roles == role for role, name in enumerate(("train", "val", "test"), 1)}
    np.savez(path, edges=data.edges, x=data.x, y=data.y if y is None else y, text=data.text, **roles, **more)
    return str(path)


def cells_of(case, graph, seeds=2, metric=None, **more):
    method, params, grid = CASES[case]
    source = {"method": method, "dataset": graph, "seeds": seeds, "metric": metric}
    study = load_study(source | {"params": params | more, "grid": grid})
    return Blueprint(study, "float32").design_cells()


def run(cells, width=1, device="cpu", reverse=False, precision="float32"):
    """Every task's result."""
    settings = WorkerOptions(device=device, precision=precision, pack=width)
    results = run_packed(cells[:: -1 if reverse else 1], settings)
    for result in results.values():
        assert result.error is None, result.traceback or result.error
    return {task.key: results[task.key] for cell in cells for task in cell.tasks}


def assert_same_losses(ours, theirs, tolerance=1e-4):
    assert ours.keys() == theirs.keys()
    for key, result in ours.items():
        if "loss" in result.curves:
            losses = result.curves["loss"].y[:20], theirs[key].curves["loss"].y[:20]
            epochs = min(map(len, losses))  # with patience, rounding can move the last epoch
            close(losses[0][:epochs], losses[1][:epochs], tolerance)
