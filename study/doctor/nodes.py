"""Checks of the installation, here and on every node of a cluster."""

from __future__ import annotations

import socket
from dataclasses import dataclass
from typing import Any

from study.cluster.allotment import allotted_gpus
from study.cluster.connection import connect
from study.options import Options
from study.versions import versions

_MUST_AGREE = ("python", "ray", "torch", "dgl", "numpy", "scipy")


@dataclass(frozen=True)
class NodeReport:
    host: str
    versions: dict[str, str]
    devices: list[str]
    problems: list[str]


def examine_this_node(declared_gpus: float = 0) -> NodeReport:
    try:
        from study.doctor.self_test import try_devices

        devices, problems = try_devices(expects_gpus=declared_gpus > 0)
    except Exception as error:
        devices, problems = [], [f"a small training fails: {type(error).__name__}: {error}"]
    return NodeReport(socket.gethostname(), versions(), devices, problems)


def examine(options: Options) -> list[NodeReport]:
    """One report for each node. Versions are compared with this process's."""
    with connect(options, [], print):
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        nodes = [node for node in ray.nodes() if node["Alive"]]
        probe: Any = ray.remote(examine_this_node)
        asked = [
            probe.options(num_cpus=0, scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], False)).remote(
                node["Resources"].get("GPU", 0) if options.cluster else allotted_gpus()
            )
            for node in nodes
        ]
        reports = []
        for node, answer in zip(nodes, asked):
            try:
                reports.append(ray.get(answer, timeout=120))
            except (ray.exceptions.RayError, ImportError) as error:
                reports.append(NodeReport(node["NodeManagerHostname"], {}, [], [str(error).strip().splitlines()[-1]]))
    ours = versions()
    for report in reports:
        for name in _MUST_AGREE:
            if report.versions.get(name, ours[name]).partition("+")[0] != ours[name].partition("+")[0]:
                report.problems.append(f"{name} is {report.versions[name]} there and {ours[name]} here")
    return reports
