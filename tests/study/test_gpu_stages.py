"""Every built-in stage on a GPU: a simulated one always, and a real one where there is one."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch

from study.in_process import run_packed
from study.options import WorkerOptions
from tests.simulated_gpu.cuda import simulated_gpu
from tests.small import DATA, LABELS
from tests.study.cases import CASES, assert_same_losses, cells_of, run, save_graph

pytestmark = pytest.mark.usefixtures("one_thread")
REAL = pytest.param("real", marks=[pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")])
ANALYSES = {"robustness.feature_noise": [0.5], "robustness.edge_drop": [0.5], "robustness.draws": 1}


@pytest.fixture(params=["simulated", REAL])
def a_gpu(request):
    return simulated_gpu if request.param == "simulated" else nullcontext


def run_captured(cells, precision):
    settings, failures = WorkerOptions(device="cuda", precision=precision), []
    results = run_packed(cells, settings, failures.append)
    assert not failures
    for task in (task for cell in cells for task in cell.tasks):
        record = results[task.key]
        assert record.error is None, record.traceback or record.error
        assert (record.device != "cpu") == task.gpu
    return results


def comparable(results, case):
    """Herding and K-Center pick nodes by embeddings, so rounding can change the evaluator's graph altogether."""
    picks = case in ("herding", "kcenter")
    return {key: result for key, result in results.items() if not (picks and result.stage == "evaluate")}


@pytest.mark.parametrize("case", CASES)
def test_float32_gives_the_cpus_results(case, graph, a_gpu):
    cells = cells_of(case, graph)
    expected = run(cells, width=8)
    with a_gpu() as simulated:
        found = run_captured(cells, "float32")
    assert_same_losses(comparable(found, case), comparable(expected, case), 2e-3)
    if simulated:
        assert_same_losses(found, expected)
        assert simulated.graphs
        for key, result in found.items():
            assert result.metrics.get("best_epoch") == expected[key].metrics.get("best_epoch")


@pytest.mark.parametrize("case", CASES)
def test_bfloat16_stays_near_float32_and_on_fast_kernels(case, graph, a_gpu):
    cells = cells_of(case, graph)
    expected = run(cells, width=8)
    with a_gpu() as simulated:
        found = run_captured(cells, "fast")
    assert_same_losses(comparable(found, case), comparable(expected, case), 0.1)
    assert not (simulated and simulated.slow_products)


@pytest.mark.parametrize("precision", ["float32", "fast"])
@pytest.mark.parametrize(
    ("case", "params"),
    [
        ("frozen", ANALYSES | {"analysis.diagnostics": True, "analysis.cost": True}),
        ("frozen", {"proxy.depth": 2, "proxy.width": 10, "purifier.depth": 3, "data.setting": "inductive"}),
        ("gat", {"backbone.batch_size": 16, "data.split": "random"}),
        ("gdem", ANALYSES | {"data.normalize": "standard"}),
    ],
)
def test_analyses_sampling_and_dense_features_run(case, params, precision, graph, a_gpu):
    cells = cells_of(case, graph, seeds=1, **params)[:1]
    expected = run(cells)
    with a_gpu():
        found = run_captured(cells, precision)
    assert_same_losses(found, expected, 1e-3 if precision == "float32" else 0.1)
    assert all(found[key].metrics.keys() == result.metrics.keys() for key, result in expected.items())


@pytest.mark.parametrize("precision", ["float32", "fast"])
@pytest.mark.parametrize(
    ("case", "task", "metric"),
    [
        ("gat", "classification", "roc_auc"),
        ("gdem", "classification", "macro_f1"),
        ("joint", "multilabel", "average_precision"),
        ("frozen", "regression", "mae"),
        ("student", "multilabel", "micro_f1"),
        ("student", "regression", "mae"),
    ],
)
def test_other_tasks_and_metrics_run_on_weighted_edges(case, task, metric, precision, tmp_path, a_gpu):
    graph = save_graph(tmp_path / "graph.npz", LABELS[task], weight=np.linspace(1, 3, DATA.edges.shape[1]))
    cells = cells_of(case, {"path": graph, "task": task}, seeds=1, metric=metric)
    expected = run(cells, width=8)
    with a_gpu():
        found = run_captured(cells, precision)
    assert_same_losses(found, expected, 1e-3 if precision == "float32" else 0.1)
