"""A small pack of both methods on every device, for `study doctor`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
import torch

from dglmodels.kernels import hardware
from study.design.blueprint import Blueprint
from study.in_process import run_packed
from study.options import WorkerOptions
from study.spec.study import load_study
from study.store.records import Record
from study.worker.failures import DeviceInDoubtError

_TOLERANCE = 0.05
_STUDY = {
    "dataset": "demo",
    "seeds": 2,
    "ablation": {
        "Proxy-Purifier": {
            "method": "proxy_purifier",
            "backbone": {"model": "gat", "width": 16, "epochs": 8},  # attention goes through DGL on a CPU
            "purifier.width": 16,
            "align.epochs": 8,
            "head.epochs": 8,
        },
        "GDEM": {
            "method": "gdem",
            "init": {"epochs": 8, "mlp_epochs": 8},
            "distill": {"nodes": 12, "epochs": 12, "basis_steps": 6, "feature_steps": 6},
            "evaluate": {"width": 16, "epochs": 8},
        },
    },
}


def try_devices(expects_gpus: bool) -> tuple[list[str], list[str]]:
    """Descriptions of the devices that work, the CPU first, and what is wrong with the others."""
    cells = Blueprint(load_study(_STUDY), "fast").design_cells()
    expected = run_packed(cells, WorkerOptions(device="cpu", precision="float32", pack=2))
    if errors := [f"on the CPU, {error}" for error in _errors(expected)]:
        return [], errors
    working, problems = [_described("CPU", torch.device("cpu"))], []
    for index in range(max(torch.cuda.device_count(), int(expects_gpus))):
        if problem := hardware.gpu_problem(index):
            problems.append(f"GPU {index} cannot be used: {problem}")
            continue
        faults: list[str] = []
        with torch.cuda.device(index):
            try:
                found = run_packed(cells, WorkerOptions(device="cuda"), faults.append)
                faults += list(_errors(found)) or _differences(found, expected)
            except DeviceInDoubtError as error:
                faults.append(str(error))
            about = torch.cuda.get_device_properties(index)
            name = _described(f"{about.name}, {about.total_memory / 2**30:.0f} GB", hardware.gpu_device(index))
        problems += [f"on GPU {index}, {fault}" for fault in faults]
        if not faults:
            working.append(name)
    return working, problems


def _described(name: str, device: torch.device) -> str:
    return f"{name} ({'with' if hardware.has_bfloat16(device) else 'no'} bfloat16)"


def _errors(records: Mapping[str, Record]) -> Iterator[str]:
    failures = [record for record in records.values() if record.error]
    yield from {f"the stage {record.stage} fails: {record.error}" for record in failures}


def _differences(found: Mapping[str, Record], expected: Mapping[str, Record]) -> list[str]:
    stages = set()
    for key, record in expected.items():
        if "loss" in record.curves:
            ours, theirs = np.array(found[key].curves["loss"].y), np.array(record.curves["loss"].y)
            if np.abs(ours - theirs).max() > _TOLERANCE * np.abs(theirs).max():
                stages.add(record.stage)
    return [f"the stage {stage} gives other losses than on the CPU" for stage in sorted(stages)]
