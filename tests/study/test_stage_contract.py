"""What every method's stages keep to, in this process: packs, devices, recording, checkpoints and test labels."""

from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
import torch
from safetensors.torch import load
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from dglmodels.core import capture, members
from study.design.blueprint import Blueprint
from study.methods.backbone_params import EVALUATORS, MODELS
from study.registry import BUILT_IN
from study.spec.study import load_study
from study.store.records import cell_metrics
from study.worker.execute import Executor, Materials
from study.worker.job import Settings
from tests.small import DATA, close

BACKBONE = {"backbone.width": 16, "backbone.epochs": 20}
ALIGN = BACKBONE | {"purifier.width": 8, "align.epochs": 20, "head.epochs": 20}
JOINT = BACKBONE | {"purifier.width": 8, "purifier.depth": 2, "align.mode": "joint"}
EVALUATE = {"evaluate.epochs": 20, "distill.nodes": 9}
NARROW = EVALUATE | {"evaluate.width": 16}
GDEM = {
    "init.epochs": 10,
    "init.mlp_epochs": 10,
    "distill.epochs": 20,
    "distill.basis_steps": 4,
    "distill.feature_steps": 4,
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
        for model in MODELS
    },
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
    "gdem": ("gdem", NARROW | GDEM, {"distill.eigenvectors": [4, 9]}),
    **{
        f"evaluator {m}": (
            "random",
            (EVALUATE if m == "sgc" else NARROW) | {"evaluate.model": m},
            {"evaluate.lr": [0.01, 0.03]},
        )
        for m in EVALUATORS
    },
    "herding": ("herding", NARROW, {}),
    "kcenter": ("kcenter", NARROW, {}),
    "coarsening": ("coarsening", NARROW | {"distill.nodes": 60}, {}),
    "gcond": (
        "gcond",
        NARROW | {"gcond.epochs": 14, "gcond.outer_steps": 2, "gcond.inner_steps": 2},
        {"gcond.feature_lr": [1e-4, 1e-3]},
    ),
    "whole": ("whole", {"evaluate.epochs": 20, "evaluate.width": 16}, {}),
}


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def save_graph(path, y=DATA.y):
    roles = {name: DATA.roles == role for role, name in enumerate(("train", "val", "test"), 1)}
    np.savez(path, edges=DATA.edges, x=DATA.x, y=y, text=DATA.text, **roles)
    return str(path)


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    return save_graph(tmp_path_factory.mktemp("graph") / "graph.npz")


def cells_of(case, graph, seeds=2, **more):
    method, params, grid = CASES[case]
    study = load_study({"method": method, "dataset": graph, "seeds": seeds, "params": params | more, "grid": grid})
    return Blueprint(study, "float32").enter_design()


def run(cells, width=1, device="cpu", reverse=False):
    """Every task's result, stage by stage."""
    tasks = {task.key: task for cell in cells[:: -1 if reverse else 1] for task in cell.tasks}.values()
    executor = Executor(Settings(device=device, precision="float32", members=width), cells[0].tasks[0].dataset.arrays)
    results = {}
    for _, stage in groupby(sorted(tasks, key=lambda task: (task.depth, task.job.shape)), lambda task: task.depth):
        inputs = Materials({key: result.tensors for key, result in results.items()})
        for result in executor.run([task.job for task in stage], inputs):
            assert result.record.error is None, result.record.traceback or result.record.error
            results[result.record.key] = result
    return {task.key: results[task.key] for task in tasks}


def assert_same_losses(ours, theirs):
    assert ours.keys() == theirs.keys()
    for key, result in ours.items():
        if "loss" in result.record.curves:
            close(result.record.curves["loss"].y[:20], theirs[key].record.curves["loss"].y[:20], 1e-4)


def test_every_method_has_a_case():
    assert {method for method, _, _ in CASES.values()} == set(BUILT_IN)


@pytest.mark.parametrize("case", CASES)
def test_a_cell_is_the_same_alone_in_a_pack_and_in_any_order(case, graph):
    cells = cells_of(case, graph, **{"data.split": "random"})
    alone, packed = run(cells), run(cells, width=8, reverse=True)
    assert_same_losses(packed, alone)
    for cell in cells:
        assert packed[cell.tasks[-1].key].record.place["members"] > 1 or case == "coarsening" or len(cells) == 1
        metrics = cell_metrics([alone[task.key].record for task in cell.tasks])
        assert all(0 <= metrics[f"{part}_{name}"] <= 1 for part in ("val", "test") for name in ("accuracy", "macro_f1"))


@pytest.mark.parametrize("normalize", ["rows", "standard"])
@pytest.mark.parametrize("case", ["gdem", "gcond", "coarsening", "herding", "joint"])
def test_a_task_gives_the_same_bits_on_a_fresh_worker_and_on_a_used_one(case, normalize, graph):
    (cell,) = cells_of(case, graph, seeds=1, **{"data.normalize": normalize})[:1]
    used = run([cell])
    inputs = Materials({key: result.tensors for key, result in used.items()})
    for task in cell.tasks:
        (fresh,) = Executor(Settings(device="cpu", precision="float32"), task.dataset.arrays).train([task.job], inputs)
        assert bytes(fresh.tensors) == bytes(used[task.key].tensors)
        assert fresh.record.metrics == used[task.key].record.metrics


def test_different_eigenvector_counts_share_a_pack_and_a_spectrum(graph):
    records = [result.record for result in run(cells_of("gdem", graph), width=8).values()]
    assert [r.place["members"] for r in records if r.stage == "distill"] == [4] * 4
    assert [r.stage for r in records].count("spectrum") == 1


@pytest.mark.parametrize(
    "case",
    [
        "gcn",
        "cobformer",
        "frozen",
        "joint",
        "gdem",
        "herding",
        "kcenter",
        "coarsening",
        "gcond",
        "whole",
        "evaluator gcn",
    ],
)
def test_labels_outside_the_training_split_leak_nowhere(case, graph, tmp_path):
    """Test labels change nothing but test scores. Validation labels choose epochs, and never enter a loss."""
    cell, outcomes = cells_of(case, graph, seeds=1)[-1:], {}
    for role in (2, 3):
        changed = save_graph(tmp_path / f"{role}.npz", np.where(DATA.roles == role, (DATA.y + 1) % 3, DATA.y))
        outcomes[role] = list(run(cells_of(case, changed, seeds=1)[-1:]).values())
    original = list(run(cell).values())
    for before, after in zip(original, outcomes[3], strict=True):
        assert before.record.curves == after.record.curves
        assert bytes(before.tensors) == bytes(after.tensors)
        assert all(after.record.metrics[k] == v for k, v in before.record.metrics.items() if "test" not in k)
    assert original[-1].record.metrics["test_accuracy"] != outcomes[3][-1].record.metrics["test_accuracy"]
    assert original[0].record.curves.get("loss") == outcomes[2][0].record.curves.get("loss")


def test_a_distilled_graph_depends_on_training_labels_alone(graph, tmp_path):
    changed = save_graph(tmp_path / "changed.npz", np.where(DATA.roles > 1, (DATA.y + 1) % 3, DATA.y))
    first, second = (list(run(cells_of("gdem", path, seeds=1)[:1]).values()) for path in (graph, changed))
    assert first[2].record.stage == "distill" and bytes(first[2].tensors) == bytes(second[2].tensors)


class Recording(TorchDispatchMode):
    """A CUDA graph's semantics on a CPU: the same kernels on the same memory, with no Python and no reading back."""

    def __init__(self):
        super().__init__()
        self.calls, self.before = [], {}

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        assert not any(word in str(op) for word in ("_local_scalar", "nonzero", "unique", "lift_fresh")), op
        for spec, value in [
            *zip(op._schema.arguments, args),
            *((a, (kwargs or {}).get(a.name)) for a in op._schema.arguments),
        ]:
            for tensor in tree_leaves(value) if spec.alias_info and spec.alias_info.is_write else ():
                if isinstance(tensor, torch.Tensor):
                    self.before.setdefault(id(tensor), (tensor, tensor.clone()))
        result = op(*args, **(kwargs or {}))
        if not op.is_view and torch.Tag.inplace_view not in op.tags:
            self.calls.append((op, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def undo(self):
        """Capturing runs nothing."""
        for tensor, value in reversed(self.before.values()):
            tensor.data.copy_(value)

    @torch.no_grad()
    def replay(self):
        for op, args, kwargs, recorded in self.calls:
            for old, new in zip(tree_leaves(recorded), tree_leaves(op(*args, **kwargs))):
                if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                    old.data.copy_(new)


@pytest.mark.parametrize("case", CASES)
def test_the_gpu_path_gives_the_same_when_its_epochs_are_recorded_and_replayed(case, graph, monkeypatch):
    cells, recordings = cells_of(case, graph), []
    eager = run(cells, width=8)

    def record(step):
        with Recording() as recording:
            step()
        recording.undo()
        recordings.append(recording)
        return recording.replay

    monkeypatch.setattr(members, "RECORDING_DEVICES", ("cpu",))
    monkeypatch.setattr("dglmodels.core.sparse.DGL_DEVICES", ())
    monkeypatch.setattr(capture, "warm_up", lambda step: step())
    monkeypatch.setattr(capture, "record", record)
    replayed = run(cells, width=8)
    assert recordings
    assert_same_losses(replayed, eager)
    assert all(
        r.record.metrics.get("best_epoch") == eager[key].record.metrics.get("best_epoch") for key, r in replayed.items()
    )


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("case", CASES)
def test_a_gpu_gives_the_cpus_results(case, graph):
    cells = cells_of(case, graph)
    assert_same_losses(run(cells, width=8, device="cuda"), run(cells))


def test_a_diverging_or_raising_member_fails_alone(graph):
    study = load_study(
        {
            "method": "supervised",
            "dataset": graph,
            "seeds": 1,
            "params": BACKBONE,
            "grid": {"backbone.lr": [0.01, 1e30, 0.02]},
        }
    )
    cells = Blueprint(study, "float32").enter_design()
    jobs = [cell.tasks[0].job for cell in cells]
    executor = Executor(Settings(precision="float32", members=8), cells[0].tasks[0].dataset.arrays)
    alone = run(cells[::2])
    for bad, reason in (
        (jobs[1], "diverged"),
        (replace(jobs[1], params={**jobs[1].params, "backbone.typo": 1}), "TypeError"),
    ):
        results = {r.record.key: r for r in executor.run([jobs[0], bad, jobs[2]], Materials({}))}
        failed = results.pop(bad.key)
        assert failed.record.error.startswith(reason) and not failed.transient and failed.tensors is None
        assert_same_losses(results, alone)


@pytest.mark.parametrize("case", ["gcn", "minibatch", "joint", "gdem", "gcond"])
def test_resuming_from_any_checkpoint_gives_the_same_bits(case, graph, monkeypatch):
    monkeypatch.setenv("STUDY_CHECKPOINT_SECONDS", "0")
    cells = cells_of(case, graph, seeds=1)[-1:]
    whole = run(cells)
    inputs = {key: result.tensors for key, result in whole.items()}
    executor = Executor(Settings(precision="float32"), cells[0].tasks[0].dataset.arrays)
    for task in cells[0].tasks:
        states = []
        executor.train([task.job], Materials(inputs), lambda key, state, states=states: states.append(state))
        for state in states[2::7]:
            later = []
            (resumed,) = executor.train(
                [task.job], Materials(inputs, {task.key: state}), lambda k, s, later=later: later.append(s)
            )
            assert bytes(resumed.tensors) == bytes(whole[task.key].tensors)
            assert resumed.record.curves == whole[task.key].record.curves
            assert len(later) < len(states) or load(state)["position"][0] > 1
