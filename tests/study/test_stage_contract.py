"""What every method's stages keep to, in this process: packs, checkpoints and test labels."""

from dataclasses import replace

import numpy as np
import pytest
from safetensors.torch import load

from dglmodels.methods.registry import METHODS
from study.design.blueprint import Blueprint
from study.options import WorkerOptions
from study.parcel import Parcel
from study.spec.study import load_study
from study.store.records import cell_metrics
from study.worker.execute import Executor
from tests.small import DATA, LABELS
from tests.study.cases import BACKBONE, CASES, assert_same_losses, cells_of, run, save_graph
from tests.study.language_cases import RIVALS

pytestmark = pytest.mark.usefixtures("one_thread")


def test_every_method_has_a_case():
    assert {method for method, _, _ in CASES.values()} | set(RIVALS) == set(METHODS)


@pytest.mark.parametrize("case", CASES)
def test_a_cell_is_the_same_alone_in_a_pack_and_in_any_order(case, graph):
    cells = cells_of(case, graph, **{"data.split": "random"})
    alone, packed = run(cells), run(cells, width=8, reverse=True)
    assert_same_losses(packed, alone)
    for cell in cells:
        assert packed[cell.tasks[-1].key].place["members"] > 1 or case == "coarsening" or len(cells) == 1
        metrics = cell_metrics([alone[task.key] for task in cell.tasks])
        assert all(0 <= metrics[f"{part}_{name}"] <= 1 for part in ("val", "test") for name in ("accuracy", "macro_f1"))


@pytest.mark.parametrize("normalize", ["rows", "standard"])
@pytest.mark.parametrize("case", ["gdem", "centres", "gcond", "sfgc", "gecc", "coarsening", "herding", "joint"])
def test_a_task_gives_the_same_bits_on_a_fresh_worker_and_on_a_used_one(case, normalize, graph):
    (cell,) = cells_of(case, graph, seeds=1, **{"data.normalize": normalize})[:1]
    used = run([cell])
    inputs = {key: result.tensors for key, result in used.items()}
    for task in cell.tasks:
        (fresh,) = Executor(WorkerOptions(device="cpu", precision="float32"), cell.dataset.arrays).train(
            Parcel([task], inputs)
        )
        assert bytes(fresh.tensors) == bytes(used[task.key].tensors)
        assert fresh.metrics == used[task.key].metrics


def test_different_eigenvector_counts_share_a_pack_and_a_spectrum(graph):
    records = list(run(cells_of("gdem", graph), width=8).values())
    assert [r.place["members"] for r in records if r.stage == "distill"] == [4] * 4
    assert [r.stage for r in records].count("spectrum") == 1


@pytest.mark.parametrize(
    "case",
    [
        "gcn",
        "cobformer",
        "frozen",
        "joint",
        "student",
        "gdem",
        "centres",
        "sfgc",
        "sgdd",
        "gecc",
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
        assert before.curves == after.curves
        assert bytes(before.tensors) == bytes(after.tensors)
        assert all(after.metrics[k] == v for k, v in before.metrics.items() if "test" not in k)
    assert original[-1].metrics["test_accuracy"] != outcomes[3][-1].metrics["test_accuracy"]
    assert original[0].curves.get("loss") == outcomes[2][0].curves.get("loss")


def test_the_published_distillation_depends_on_training_labels_alone(graph, tmp_path):
    changed = save_graph(tmp_path / "changed.npz", np.where(DATA.roles > 1, (DATA.y + 1) % 3, DATA.y))
    runs = (run(cells_of("gdem", path, seeds=1)[:1]).values() for path in (graph, changed))
    first, second = ({record.stage: record for record in records} for records in runs)
    assert bytes(first["distill"].tensors) == bytes(second["distill"].tensors)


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
    cells = Blueprint(study, "float32").design_cells()
    tasks = [cell.tasks[0] for cell in cells]
    executor = Executor(WorkerOptions(precision="float32", pack=8), cells[0].dataset.arrays)
    alone = run(cells[::2])
    for bad, reason in (
        (tasks[1], "diverged"),
        (replace(tasks[1], params={**tasks[1].params, "backbone.lr": "fast"}), "ValueError"),
    ):
        results = {r.key: r for r in executor.run(Parcel([tasks[0], bad, tasks[2]]))}
        failed = results.pop(bad.key)
        assert failed.error.startswith(reason) and not failed.transient and failed.tensors is None
        assert_same_losses(results, alone)


@pytest.mark.parametrize(
    ("case", "epochs"),
    [
        ("gcn", {"backbone": 20}),
        ("minibatch", {"backbone": 20, "align": 20, "head": 20}),
        ("joint", {"joint": 20}),
        ("student", {"backbone": 20, "feature_teachers": 3 * 12, "text_teachers": 3 * 12, "student": 20}),
        ("gdem", {"spectrum": 0, "variation": 0, "init": 10 + 10, "distill": 20, "evaluate": 20}),
        ("centres", {"spectrum": 0, "variation": 0, "centres": 0, "distill": 12, "evaluate": 20}),
        ("sgdd", {"distill": 12, "evaluate": 20}),
        ("gcond", {"distill": 14, "evaluate": 20}),
    ],
)
def test_resuming_from_any_checkpoint_gives_the_same_bits(case, epochs, graph, monkeypatch):
    monkeypatch.setenv("STUDY_CHECKPOINT_SECONDS", "0")
    cell = cells_of(case, graph, seeds=1)[-1]
    whole = run([cell])
    inputs = {key: record.tensors for key, record in whole.items()}
    executor = Executor(WorkerOptions(precision="float32"), cell.dataset.arrays)

    def train(task, checkpoints):
        sent = []
        (record,) = executor.train(Parcel([task], inputs, checkpoints), lambda key, state: sent.append(state))
        return record, sent

    for task in cell.tasks:
        _, after_each_epoch = train(task, {})
        assert len(after_each_epoch) == epochs[task.stage]
        for done in range(3, len(after_each_epoch), 6):
            resumed, later = train(task, {task.key: after_each_epoch[done - 1]})
            assert bytes(resumed.tensors) == bytes(whole[task.key].tensors)
            assert resumed.curves == whole[task.key].curves
            # Only the training that was under way resumes. An earlier one of the stage, GDEM's perceptron, runs again.
            _, resumed_epoch = load(after_each_epoch[done - 1])["position"][0]
            assert len(later) == len(after_each_epoch) - resumed_epoch


@pytest.mark.parametrize(
    ("task", "metric"), [("classification", "macro_f1"), ("multilabel", "roc_auc"), ("regression", "r2")]
)
def test_thresholds_and_units_owe_nothing_to_test_labels(task, metric, tmp_path):
    y, found = LABELS[task], []
    changed = y.copy()
    changed[DATA.roles == 3] = 9 * y[DATA.roles == 3] if task == "regression" else 1 - y[DATA.roles == 3]
    for name, labels in (("real", y), ("changed", changed)):
        dataset = {"path": save_graph(tmp_path / f"{name}.npz", labels), "task": task}
        found.append([bytes(each.tensors) for each in run(cells_of("frozen", dataset, 1, metric)[:1]).values()])
    assert found[0] == found[1] and b"calibration" in found[0][-1]
