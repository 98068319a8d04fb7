"""Paused trainings, and searches that stop poor trials early."""

from collections import Counter

import pytest

from study.design.blueprint import Blueprint
from study.in_process import train_cells
from study.options import WorkerOptions
from study.report.publish import publish
from study.spec.study import load_study
from study.worker.execute import Executor
from tests.simulated_gpu.cuda import simulated_gpu
from tests.study.cases import BACKBONE, CASES, GDEM, NARROW, assert_same_losses
from tests.study.helpers import train_here

pytestmark = pytest.mark.usefixtures("one_thread")

ANNEALED = """
import numpy as np, torch

class Annealed(torch.nn.Module):
    def __init__(self, in_feats, out_feats):
        super().__init__()
        self.linear, self.steps, self.mean = torch.nn.Linear(in_feats, out_feats), 0, torch.zeros(out_feats)
        self.register_buffer("scale", torch.ones(1), persistent=False)

    def forward(self, graph, x):
        h = self.linear(x)
        if self.training:
            self.steps += 1
            self.scale *= 0.99
            self.mean = 0.9 * self.mean + 0.1 * h.detach().mean(0)
            h = h * np.random.uniform(0.5, 1)
        return (h - self.mean) * self.scale * (1 + self.steps / 20)
"""


def paused_and_resumed(source, stage, pack=1, device="cpu"):
    """The records of whole cells: trained in one go, and gone on from epoch 7 with only the later epochs counted."""
    blueprint = Blueprint(load_study(source | {"seeds": 2}), "float32")
    executor = Executor(WorkerOptions(device=device, precision="float32", pack=pack), blueprint.resolver.arrays)
    cells = blueprint.design_cells()
    paused = [
        cell for slot in blueprint.slots for cell in blueprint.cells(slot.configuration, [0, 1], False, {stage: 7})
    ]
    early = train_cells(executor, paused, {}, {})
    tasks = [task for cell in paused for task in cell.tasks if task.pause]
    assert tasks and all(early[task.key].curves["loss"].x[-1] <= 7 for task in tasks)
    states = {task.pause.whole_key: early[task.key].state for task in tasks}
    resumed = train_cells(executor, cells, {}, states)
    assert all(resumed[task.pause.whole_key].seconds > early[task.key].seconds for task in tasks)
    return train_cells(executor, cells, {}, {}), resumed, states


def source_of(case, graph):
    method, params, grid = CASES[case]
    return {"method": method, "dataset": graph, "params": params, "grid": grid}


PAUSED = [
    *((case, "backbone") for case in ("gat", "cobformer", "switches", "training options")),
    ("frozen", "align"),
    ("minibatch", "align"),
    ("joint", "joint"),
    ("gdem", "distill"),
    ("gdem", "evaluate"),
    ("centres", "distill"),
    ("gcond", "distill"),
    ("sfgc", "distill"),
]


@pytest.mark.parametrize(("case", "stage"), PAUSED)
def test_a_paused_cell_ends_with_the_bits_of_an_uninterrupted_one(case, stage, graph):
    whole, resumed, _ = paused_and_resumed(source_of(case, graph), stage)
    for key, record in whole.items():
        assert bytes(resumed[key].tensors) == bytes(record.tensors)
        assert (resumed[key].metrics, resumed[key].curves) == (record.metrics, record.curves)


@pytest.mark.parametrize(("case", "stage"), [("switches", "backbone"), ("joint", "joint"), ("gdem", "distill")])
def test_paused_cells_go_on_in_a_pack_on_a_gpu(case, stage, graph):
    with simulated_gpu():
        whole, resumed, states = paused_and_resumed(source_of(case, graph), stage, pack=8, device="cuda")
    assert_same_losses(resumed, whole)
    assert {resumed[key].place["members"] for key in states} == {len(states)}


def test_a_module_with_state_of_its_own_goes_on_exactly(graph, tmp_path):
    (tmp_path / "annealed.py").write_text(ANNEALED)
    params = BACKBONE | {"backbone.model": f"{tmp_path}/annealed.py:Annealed"}
    whole, resumed, _ = paused_and_resumed({"method": "supervised", "dataset": graph, "params": params}, "backbone")
    assert [record.curves for record in resumed.values()] == [record.curves for record in whole.values()]


@pytest.fixture
def epochs_run(monkeypatch):
    from dglmodels.training.epochs import EpochRunner

    epochs, run = [], EpochRunner.run
    monkeypatch.setattr(EpochRunner, "run", lambda self, epoch: (epochs.append(epoch), run(self, epoch)))
    return epochs


def test_a_search_climbs_epochs_then_seeds_and_trains_no_epoch_twice(graph, tmp_path, epochs_run):
    params = {"backbone.epochs": 40, "backbone.width": 8}
    source = {"method": "supervised", "dataset": graph, "seeds": 3, "params": params}
    results = train_here(source | {"search": {"trials": 18, "space": ["backbone.lr"], "confirm_seeds": 1}}, tmp_path)
    trials = results.with_role("trial")
    reached = Counter((row.is_paused, len(row.cells)) for row in trials)
    finalists, promoted = reached[False, 3], reached[False, 3] + reached[False, 1]
    assert finalists in (3, 4) and promoted in (5, 6) and reached[True, 1] == 18 - promoted
    assert (
        trials[0].is_complete and trials[0].params["backbone.lr"] == results.with_role("base")[0].params["backbone.lr"]
    )
    confirming = len({row.fingerprint for row in results.with_role("winner", "base")})
    assert len(epochs_run) == 18 * 10 + promoted * 30 + (2 * finalists + confirming) * 40
    assert min(row.first_score for row in trials[1:] if not row.is_paused) >= max(
        row.first_score for row in trials if row.is_paused
    )
    assert results.cells.query("role == 'trial'").filter(like="test").isna().all().all()
    assert not list(tmp_path.glob("store/checkpoints/*"))
    publish(results)

    best = trials[results.with_role("winner")[0].trial]
    alone = source | {"params": params | best.suggested}
    (row,) = train_here(alone, tmp_path / "elsewhere").rows
    assert row.cells == best.cells and row.values("val_accuracy") == best.values("val_accuracy")


def test_a_poor_gdem_setting_gets_little_distillation_and_evaluation(graph, tmp_path):
    params = NARROW | GDEM | {"distill.epochs": 30, "evaluate.epochs": 50}
    search = {"trials": 9, "space": ["distill.alpha", "distill.feature_lr"]}
    results = train_here({"method": "gdem", "dataset": graph, "seeds": 1, "params": params, "search": search}, tmp_path)
    lengths = {
        row.pruned: [results.curves(row)[f"{stage}/loss"][0].x[-1] for stage in ("init", "distill", "evaluate")]
        for row in results.with_role("trial")
    }
    assert lengths == {True: [10, 10, 5], False: [10, 30, 50]}
    assert results.tally.tasks["init"] == 2  # for the search's seed, and for the fresh one
