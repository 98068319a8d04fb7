"""A few epochs on every device, for `study doctor`."""

from __future__ import annotations

import torch

from dglmodels.backbones.base import BackboneConfig
from dglmodels.core.features import as_features
from dglmodels.core.graph import Graph
from dglmodels.core.hardware import has_bfloat16
from dglmodels.core.labels import Labels
from dglmodels.core.members import Members
from dglmodels.core.problem import Problem
from dglmodels.data.demo import generate
from dglmodels.data.features import compact
from dglmodels.data.splits import make_split
from dglmodels.supervised import Classifier, fit


def working_devices() -> list[str]:
    """Their descriptions, the CPU first. Raises if one fails, or disagrees with the CPU."""
    devices = [torch.device("cpu"), *(torch.device("cuda", index) for index in range(torch.cuda.device_count()))]
    expected, found = _losses(devices[0]), []
    for device in devices:
        name = "CPU"
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.testing.assert_close(_losses(device), expected, atol=1e-3, rtol=1e-3)
            about = torch.cuda.get_device_properties(device)
            name = f"{about.name}, {about.total_memory / 2**30:.0f} GB"
        found.append(f"{name} ({'with' if has_bfloat16(device) else 'no'} bfloat16)")
    return found


def _losses(device: torch.device) -> list[float]:
    data = generate()
    labels = Labels(data.y, len(data.class_names), [make_split("given", data.y, data.roles, 0)], True, device)
    problem = Problem(Graph(data.edges, data.nodes, device), as_features(compact(data.x), device), labels)
    config = BackboneConfig(model="gat", width=16, epochs=6)  # attention goes through DGL on a CPU
    model = Classifier(Members([0], device=device), [config], problem.x.shape[2], labels.classes)
    return fit(model, problem)[0].curves["loss"][1]
