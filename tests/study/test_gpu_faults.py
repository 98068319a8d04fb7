"""A worker on a simulated GPU that is small, faulty or set up badly, and planted faults that it must catch."""

import os
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import pytest
import torch

from benchmarks.gpu_counts import STUDIES, count
from dglmodels.data.demo import generate
from dglmodels.kernels import dense, hardware, padding
from dglmodels.methods.gdem.spectrum import solve
from dglmodels.nn.graph import Graph
from dglmodels.nn.masks import DropoutMasks
from dglmodels.nn.members import Members
from dglmodels.spec.method import Cost
from dglmodels.training.labels import LabelledRows
from study.design.blueprint import Blueprint
from study.in_process import run_packed
from study.options import WorkerOptions
from study.parcel import Parcel
from study.spec.study import load_study
from study.worker.execute import Executor
from study.worker.failures import DeviceInDoubtError, is_machine_fault
from tests.simulated_gpu.cuda import simulated_gpu
from tests.study.cases import BACKBONE, assert_same_losses, cells_of, run, save_graph

pytestmark = pytest.mark.usefixtures("one_thread")
ON_GPU = WorkerOptions(device="cuda", precision="float32")


def first_failure(cells):
    return next(result for result in run_packed(cells, ON_GPU).values() if result.error)


def backbones(graph, seeds, grid=None, **params):
    study = {"method": "supervised", "dataset": graph, "seeds": seeds, "params": BACKBONE | params, "grid": grid or {}}
    return Blueprint(load_study(study), "float32").design_cells()


class TestPlantedFaults:
    def test_a_tensor_left_on_the_cpu(self, graph, monkeypatch):
        monkeypatch.setattr(Members, "tensor", lambda self, value: torch.tensor(self.each(value)))
        with simulated_gpu():
            assert "on the same device" in first_failure(cells_of("gcn", graph)).error

    def test_an_outer_product(self, graph, monkeypatch):
        monkeypatch.setattr(dense, "_involves_an_outer_product", lambda a, b: False)
        with simulated_gpu():
            failure = first_failure(cells_of("frozen", graph))
        assert "C compiler" in failure.error and failure.transient

    def test_reading_a_value_during_a_capture(self, graph, monkeypatch):
        loss = LabelledRows.loss
        monkeypatch.setattr(LabelledRows, "loss", lambda self, logits: loss(self, logits) * bool(logits.sum()))
        with simulated_gpu(), pytest.raises(DeviceInDoubtError, match="not permitted when stream is capturing"):
            run(cells_of("gcn", graph), device="cuda")

    def test_a_mask_chosen_on_the_host(self, graph, monkeypatch):
        def by_epoch(self, rates, count, dtype):
            return torch.full((len(rates), count), float(self._clock.epoch % 2), device=self._members.device)

        monkeypatch.setattr(DropoutMasks, "next", by_epoch)
        said = []
        with simulated_gpu():
            run_packed(cells_of("gcn", graph), ON_GPU, said.append)
        assert "replayed epochs gave other" in said[0]

    def test_an_odd_width(self, graph, monkeypatch):
        monkeypatch.setattr(padding, "_MULTIPLE", 1)
        with simulated_gpu() as gpu:
            run(cells_of("gcn", graph), device="cuda", precision="fast")
        assert gpu.slow_products


@pytest.mark.parametrize("fault", ["refused", "frozen"])
@pytest.mark.parametrize("case", ["frozen", "gdem"])
def test_without_capture_the_results_are_the_same_and_that_is_said_once(case, fault, graph):
    cells, said = cells_of(case, graph), []
    with simulated_gpu():
        captured = run_packed(cells, ON_GPU)
    with simulated_gpu(capture_error=fault):
        eager = run_packed(cells, ON_GPU, said.append)
    assert len(said) == 1 and "trains eagerly" in said[0]
    assert all(bytes(eager[key].tensors) == bytes(result.tensors) for key, result in captured.items())


def test_an_error_that_spoils_the_device_fails_no_cell(graph, monkeypatch):
    def spoil(self, logits):
        gpu.is_spoiled = True
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    monkeypatch.setattr(LabelledRows, "loss", spoil)
    with simulated_gpu() as gpu, pytest.raises(DeviceInDoubtError, match="illegal memory access"):
        run_packed(cells_of("gcn", graph), ON_GPU)


@pytest.mark.parametrize(
    ("error", "is_the_machines"),
    [
        (RuntimeError("Failed to find C compiler. Please specify via CC environment variable."), True),
        (subprocess.CalledProcessError(1, ["gcc", "main.c"]), True),
        (RuntimeError("cuDNN error: CUDNN_STATUS_NOT_INITIALIZED"), True),
        (RuntimeError("cusolver error: CUSOLVER_STATUS_INTERNAL_ERROR"), True),
        (RuntimeError("Found no NVIDIA driver on your system"), True),
        (RuntimeError("can't start new thread"), True),
        (RuntimeError("std::bad_alloc"), True),
        (RuntimeError("Expected all tensors to be on the same device, but found cuda:0 and cpu"), False),
        (RuntimeError("mat1 and mat2 shapes cannot be multiplied"), False),
        (KeyError("width"), False),
    ],
)
def test_whose_fault_an_error_is(error, is_the_machines):
    wrapper = ValueError("the model could not be built")
    wrapper.__cause__ = error
    assert is_machine_fault(error) == is_machine_fault(wrapper) == is_the_machines


def test_float32_is_exact_where_tf32_was_switched_on(graph, monkeypatch):
    cells, data = cells_of("gdem", graph), generate(400, 1200)
    expected = run(cells, width=8)
    with simulated_gpu():
        torch.set_float32_matmul_precision("high")
        assert_same_losses(run(cells, width=8, device="cuda"), expected)
        on_gpu = Graph.from_edges(data.edges, data.nodes, hardware.gpu_device())
        torch.set_float32_matmul_precision("high")
        assert len(solve(on_gpu, 8, dense_below=0).values) == 16
        torch.set_float32_matmul_precision("high")
        monkeypatch.setattr("dglmodels.methods.gdem.spectrum.forbid_tf32", lambda: None)
        with pytest.raises(ArithmeticError):
            solve(on_gpu, 8, dense_below=0)
    hardware.forbid_tf32()


def test_a_grid_of_rates_launches_adam_once(graph):
    cells = backbones(graph, 10, {"backbone.lr": [0.001 * 2**i for i in range(8)]}, **{"backbone.epochs": 5})
    expected = run(cells[::9])
    with simulated_gpu() as gpu:
        found = run(cells, width=None, device="cuda")
    (kernels,) = gpu.graphs
    assert Counter(kernel.name for kernel in kernels)["_fused_adam_"] == 2  # the backbone's group, and the head's
    assert_same_losses({key: found[key] for key in expected}, expected)


class TestPackSize:
    def sizes(self, executor, cells, member_bytes):
        tasks = [replace(cell.tasks[0], cost=Cost(memory=member_bytes)) for cell in cells]
        results = list(executor.run(Parcel(tasks)))
        assert not any(result.error for result in results)
        return [result.place["members"] for result in results]

    @pytest.mark.parametrize(
        ("settings", "member_gb", "sizes"),
        [
            ({}, 1, [10] * 10),
            ({}, 12, [4] * 4 + [3] * 6),
            ({"gpu_share": 0.25}, 2, [5] * 10),
            ({"pack": 2}, 1, [2] * 10),
            ({}, 100, [1] * 10),
        ],
    )
    def test_packs_are_even_and_fit_the_workers_share(self, graph, settings, member_gb, sizes):
        cells = backbones(graph, 10, **{"backbone.epochs": 1})
        with simulated_gpu(memory=80 << 30):
            executor = Executor(WorkerOptions(device="cuda", **settings), cells[0].dataset.arrays)
            assert self.sizes(executor, cells, member_gb << 30) == sizes

    def test_a_size_that_fitted_is_remembered(self, graph, monkeypatch):
        cells, tried = backbones(graph, 32, **{"backbone.epochs": 4}), []
        with simulated_gpu() as gpu:
            executor = Executor(ON_GPU, cells[0].dataset.arrays)
            self.sizes(executor, cells[:5], 1)
            gpu.memory, train = gpu.peak, executor.train
            monkeypatch.setattr(
                executor, "train", lambda parcel, send: tried.append(len(parcel.tasks)) or train(parcel, send)
            )
            assert self.sizes(executor, cells[:16], 1) == self.sizes(executor, cells[16:], 1) == [4] * 16
        assert tried == [16, 8] + [4] * 8

    def test_a_cell_that_does_not_fit_alone_is_not_stored(self, graph):
        with simulated_gpu(memory=1 << 19):
            failure = first_failure(cells_of("gcn", graph))
        assert failure.transient and failure.error.startswith("out of memory on the GPU")

    @pytest.mark.parametrize("name", ["gcn", "gat", "sgc", "bernnet", "depth 1", "depth 2", "gdem"])
    def test_a_members_memory_is_near_its_estimate(self, name, tmp_path):
        data = generate(1500, 30_000, words=1000, text_width=384)
        file = save_graph(tmp_path / "dense.npz", data=data)
        small, large = (count(*STUDIES[name], file, members) for members in (2, 3))
        for stage, (_, _, peak, estimate) in large.items():
            assert 0.3 < (peak - small[stage][2]) / estimate < 1.3, stage


def test_a_cell_that_fits_only_without_the_capture_trains_eagerly(graph):
    cells = backbones(graph, 1, **{"backbone.width": 256})
    with simulated_gpu() as gpu:
        (captured,) = run_packed(cells, ON_GPU).values()
    with simulated_gpu(memory=int(0.9 * gpu.peak)):
        (eager,) = run_packed(cells, ON_GPU).values()
    assert bytes(eager.tensors) == bytes(captured.tensors)


def test_a_worker_turns_off_compiled_kernels_before_it_imports_torch():
    code = "import sys, study.cluster.trainable; assert 'torch' not in sys.modules\n"
    code += "import torch, os; print(os.environ['TORCH_DISABLE_NATIVE_JIT'])"
    environment = {name: value for name, value in os.environ.items() if name != "TORCH_DISABLE_NATIVE_JIT"}
    assert subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True).stdout == "1\n"
