"""What a run takes of the machine."""

from types import SimpleNamespace

import pytest
import torch

import study
from study.cluster import allotment, capacity
from study.cluster.nodes import Cluster
from study.cluster.pool import Pool

GB = 1 << 30


@pytest.fixture
def no_slurm(monkeypatch):
    for name in ("JOB_ID", "CPUS_PER_TASK", "CPUS_ON_NODE", "MEM_PER_NODE", "MEM_PER_CPU", "MEM_PER_GPU"):
        monkeypatch.delenv(f"SLURM_{name}", raising=False)


def test_a_slurm_job_keeps_to_its_share(no_slurm, monkeypatch):
    for name, value in {"SLURM_JOB_ID": "7", "SLURM_CPUS_PER_TASK": "1", "SLURM_MEM_PER_CPU": "2048"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert (allotment.allotted_cpus(), allotment.allotted_memory(), allotment.allotted_gpus()) == (1, 2 * GB, 0)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,3")
    monkeypatch.setenv("SLURM_MEM_PER_GPU", "512")
    assert (allotment.allotted_gpus(), allotment.allotted_memory()) == (2, GB)


@pytest.mark.parametrize(
    ("memberships", "files"),
    [
        (
            "4:memory:/slurm/job_7/step_0\n2:cpu,cpuacct:/slurm/job_7/step_0\n0::/",
            {
                "memory/slurm/job_7/step_0/memory.limit_in_bytes": 2**63 - 4096,
                "memory/slurm/job_7/memory.limit_in_bytes": GB,
                "cpu/slurm/job_7/cpu.cfs_quota_us": 150_000,
                "cpu/slurm/job_7/cpu.cfs_period_us": 100_000,
                "cpu/cpu.cfs_quota_us": -1,
                "cpu/cpu.cfs_period_us": 100_000,
            },
        ),
        (
            "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc",
            {"memory/memory.limit_in_bytes": GB, "cpu/cpu.cfs_quota_us": 50_000, "cpu/cpu.cfs_period_us": 100_000},
        ),
        (
            "0::/job/step",
            {"job/step/memory.max": "max", "job/memory.max": GB, "job/cpu.max": "100000 100000", "cpu.max": "max 1"},
        ),
    ],
    ids=["version 1 under Slurm", "version 1 in a container", "version 2"],
)
def test_cgroup_limits_hold_at_any_level(memberships, files, no_slurm, monkeypatch, tmp_path):
    for name, content in (files | {"memberships": memberships}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(allotment, "_MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(allotment, "_CGROUPS", tmp_path)
    assert (allotment.allotted_cpus(), allotment.allotted_memory()) == (1, GB)


@pytest.fixture
def plan_with_gpus(monkeypatch, tmp_path):
    def plan(gpus, cpus, **keys):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", gpus)
        monkeypatch.setattr(capacity, "GpuProbe", lambda: SimpleNamespace(problem=lambda: None))
        monkeypatch.setattr(capacity, "allotted_memory", lambda: 256 * GB)
        return study.plan({"method": "supervised", "dataset": "demo"} | keys, results=tmp_path, cpus=cpus)

    return plan


@pytest.mark.parametrize(
    ("gpus", "cpus", "params", "workers"),
    [
        ("0", 16, {}, 4),
        ("0", 6, {}, 3),
        ("0", 1, {}, 1),
        ("0,1", 16, {}, 2),
        ("0", 16, {"analysis.cost": True}, 1),
        ("0", 16, {"backbone.width": 8192}, 1),
    ],
)
def test_only_small_untimed_tasks_share_a_lone_gpu(plan_with_gpus, gpus, cpus, params, workers):
    plan = plan_with_gpus(gpus, cpus, params=params)
    assert (plan.on_gpu, plan.workers, plan.cpu_workers_beside) == (True, workers, 0)


def test_stages_that_cannot_use_the_gpu_get_the_free_cores(plan_with_gpus):
    plan = plan_with_gpus("0", 64, method="coarsening")
    assert (plan.workers, plan.cpu_workers_beside) == (4, 60)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that can use no GPU")
def test_a_gpu_that_torch_cannot_use_is_found_before_workers_are_planned(monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    plan = study.plan("demo", results=tmp_path, cpus=3)
    assert (plan.on_gpu, plan.workers) == (False, 3)
    assert any(f"all the cores train instead: torch {torch.__version__}" in note for note in plan.notes)
    with pytest.raises(study.StudyError, match="1 GPU asked for, and torch cannot use it"):
        study.plan("demo", results=tmp_path, device="cuda")


@pytest.mark.parametrize(
    ("on_gpu", "room", "seconds", "wanted"),
    [
        (False, 0, 1, 8),
        (False, 16, 60, 16),
        (False, 16, 1e5, 32),
        (True, 0, 1e5, 1),
        (True, 4, 30, 4),
        (True, 4, 360, 6),
    ],
)
def test_an_autoscaled_cluster_grows_with_the_work(on_gpu, room, seconds, wanted):
    limits = {"most_cpu_workers": None, "most_gpu_workers": None}
    cluster = Cluster(threads=1, may_use_gpus=True, needs_gpus=False, say=print, autoscaled=True, **limits)
    assert cluster.wanted_workers(on_gpu, room, seconds) == wanted


def test_workers_that_wait_for_another_jobs_gpus_get_no_share_of_a_pack():
    pool = Pool(on_gpu=True, room=8, starting=set("abcdefg"), idle={"h": 0})
    assert pool.available == 8
    pool.grew_at -= 60
    assert pool.available == 1
