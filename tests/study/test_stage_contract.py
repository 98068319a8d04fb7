"""What every method's stages keep to, in this process: packs, checkpoints and test labels."""

from dataclasses import replace

import numpy as np
import pytest
from safetensors.torch import load

from study.design.blueprint import Blueprint
from study.registry import BUILT_IN
from study.spec.study import load_study
from study.store.records import cell_metrics
from study.worker.execute import Executor, Materials
from study.worker.job import Settings
from tests.small import DATA
from tests.study.cases import BACKBONE, CASES, assert_same_losses, cells_of, run, save_graph

pytestmark = pytest.mark.usefixtures("one_thread")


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
