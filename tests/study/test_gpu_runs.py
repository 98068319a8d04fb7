"""Whole commands with simulated GPUs, here and on clusters."""

import json
from pathlib import Path

import pandas as pd
import pytest
import torch

import study
from tests import simulated_gpu
from tests.study.clusters import beside_an_autoscaler, cluster, places
from tests.study.helpers import command, scores, toy, train_here, write_study

pytestmark = pytest.mark.system

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12040)."
ONE_GPU = {"CUDA_VISIBLE_DEVICES": "0"}
MIXED = {
    "name": "mixed",
    "dataset": "demo",
    "seeds": 2,
    "params": {"evaluate": {"width": 16, "epochs": 12}},
    "ablation": {"whole": {"method": "whole"}, "coarse": {"method": "coarsening", "distill.nodes": 200}},
}


def run_mixed(folder, *options, status=0, **environment):
    write_study(folder / "mixed.yaml", MIXED)
    return command("run", "mixed.yaml", "--precision", "float32", *options, cwd=folder, status=status, **environment)


def hardware(folder, name="mixed"):
    return json.loads((folder / "results" / name / "run.json").read_text())["hardware"]


def test_each_stage_runs_where_it_can_and_run_json_says_where(tmp_path):
    assert "note: the" not in run_mixed(tmp_path, **ONE_GPU, **simulated_gpu.environment())
    assert hardware(tmp_path)["stage_devices"] == {"distill": {"cpu": 1}, "evaluate": {"meta": 4}}
    assert hardware(tmp_path)["device"] == "meta"
    assert {(place["device"], *place["gpus"]) for place in places(tmp_path / "results")} == {("cpu",), ("meta", "0")}


def test_after_a_capture_that_spoils_the_device_a_fresh_worker_trains_eagerly(tmp_path):
    output = run_mixed(tmp_path, **ONE_GPU, **simulated_gpu.environment(capture_error="invalidated"))
    assert output.count("trains eagerly") == 1 and "4 computed" in output
    assert hardware(tmp_path)["stage_devices"]["evaluate"] == {"meta": 4}
    expected = train_here(MIXED, tmp_path / "expected", precision="float32")
    pd.testing.assert_frame_equal(scores(study.load("mixed", tmp_path / "results").cells), scores(expected.cells))


def test_an_old_driver_is_refused_or_with_auto_leaves_the_work_to_all_cores(tmp_path):
    environment = ONE_GPU | simulated_gpu.environment(driver_error=OLD_DRIVER)
    assert "driver on your system is too old" in run_mixed(tmp_path, "--device", "cuda", status=2, **environment)
    assert run_mixed(tmp_path, "--cpus", 2, **environment).count("driver on your system is too old") == 1
    assert (hardware(tmp_path)["device"], hardware(tmp_path)["workers"]) == ("cpu", 2)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that can use no GPU")
def test_a_cluster_whose_gpus_torch_cannot_use(tmp_path):
    with cluster(tmp_path, gpus=1) as (_, access):
        assert "torch can use none of the GPUs" in run_mixed(tmp_path, "--device", "cuda", status=2, **access)
        assert run_mixed(tmp_path, **access).count("all the cores train instead") == 1
    assert (hardware(tmp_path)["device"], hardware(tmp_path)["workers"]) == ("cpu", 2)


@pytest.mark.parametrize(("faults", "used"), [({}, 4), ({"driver_error": OLD_DRIVER, "broken_gpu": "0"}, 2)])
def test_packs_are_placed_on_every_gpu_that_works(faults, used, tmp_path):
    grid = {"toy.x": [i / 10 for i in range(6)]}
    write_study(tmp_path / "toy.yaml", toy(seeds=8, params={"toy.sleep": 0.5}, grid=grid))
    with cluster(tmp_path, gpus=2, **simulated_gpu.environment(**faults)) as (_, access):
        output = command("run", "toy.yaml", cwd=tmp_path, **access)
    assert output.count("a GPU is left out") == bool(faults)
    assert len({(place["node"], *place["gpus"]) for place in places(tmp_path / "results")}) == used
    assert hardware(tmp_path, "toy")["stage_devices"] == {"prepare": {"meta": 8}, "score": {"meta": 48}}


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that can use no GPU")
def test_an_autoscaler_whose_gpus_torch_cannot_use_leaves_the_work_to_its_cores(tmp_path):
    write_study(tmp_path / "toy.yaml", toy(seeds=8, params={"toy.sleep": 1}))
    output = beside_an_autoscaler([["run", "toy.yaml"]], tmp_path, 1, {"CPU": 1, "GPU": 1}, most_nodes=2)
    assert output.count("all the cores train instead") == 1 and "8 computed" in output


def test_the_doctor_trains_both_methods_on_each_gpu(tmp_path):
    output = command("doctor", cwd=tmp_path, **ONE_GPU, **simulated_gpu.environment())
    assert "Simulated GPU, 80 GB (with bfloat16)" in output and "  ok" in output
    output = command("doctor", cwd=tmp_path, status=1, **ONE_GPU, **simulated_gpu.environment(capture_error="frozen"))
    assert "problem: on GPU 0, the stage" in output and "replayed epochs gave other" in output


def test_both_sweeps_on_their_real_graphs_on_gpus_that_scale_from_zero(real_data, tmp_path):
    """Every configuration of the two benchmarks, with one seed and few epochs."""
    sweeps = {
        "proxy-purifier": ("cora", {"backbone.epochs": 20, "align.epochs": 4, "head.epochs": 10}),
        "gdem": ("citeseer", {"init.epochs": 50, "distill.epochs": 20, "evaluate.epochs": 10}),
    }
    commands = []
    for name, (graph, epochs) in sweeps.items():
        settings = {"dataset": real_data / f"prepared/{graph}.npz", "seeds": 1} | epochs
        overrides = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
        commands.append(["run", str(Path(study.__file__).parents[1] / f"benchmarks/{name}.yaml"), *overrides])
    commands[0] += ["--device", "cuda"]
    output = beside_an_autoscaler(commands, tmp_path, 2, {"CPU": 1, "GPU": 1}, 2, **simulated_gpu.environment())
    assert output.count("24 cells: 24 computed") == 2 and "trains eagerly" not in output
    for name in sweeps:
        assert all(set(counts) == {"meta"} for counts in hardware(tmp_path, f"bench-{name}")["stage_devices"].values())
        assert study.load(f"bench-{name}", tmp_path / "results").cells.test_accuracy.mean() > 0.4
        assert (tmp_path / f"results/bench-{name}/report.html").stat().st_size
