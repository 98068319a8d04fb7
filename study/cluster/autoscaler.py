"""What a cluster's autoscaler is doing. Ray has no public call for this, so it is read as `ray status` reads it."""

from __future__ import annotations

import json
import re
import time
from typing import Any

from ray.autoscaler.v2.utils import is_autoscaler_v2
from ray.core.generated.autoscaler_pb2 import GetClusterStatusReply  # type: ignore[attr-defined]
from ray.experimental import internal_kv

_FIRST_REPORT_SECONDS = 10


def has_autoscaler(wait: bool = False) -> bool:
    """With `wait`, a cluster that has only just started gets time for its first report."""
    if is_autoscaler_v2(fetch_from_server=True):  # only launchers that scale a cluster turn this version on
        return True
    deadline = time.monotonic() + (_FIRST_REPORT_SECONDS if wait else 0)
    while not (node_types := _first_version_report().get("active_nodes")) and time.monotonic() < deadline:
        time.sleep(0.2)
    # Version 1 also watches clusters that it cannot change, and there makes up a type for each node.
    return any(not _is_made_up(node_type) for node_type in node_types or ())


def is_adding_nodes() -> bool:
    """Whether it is launching a node, or has tried and will try again."""
    if is_autoscaler_v2(fetch_from_server=True):
        reply = internal_kv.internal_kv_get_gcs_client().get_cluster_status(timeout_s=10)
        state = GetClusterStatusReply.FromString(reply).autoscaling_state
        return bool(state.pending_instance_requests or state.pending_instances or state.failed_instance_requests)
    report = _first_version_report()
    attempts = report.get("node_availability_summary", {}).get("node_availabilities", {}).values()
    is_retrying = any(not attempt["is_available"] for attempt in attempts)
    return bool(report.get("pending_launches") or report.get("pending_nodes") or is_retrying)


def _first_version_report() -> dict[str, Any]:
    status = internal_kv._internal_kv_get("__autoscaling_status")
    return dict(json.loads(status or "{}").get("autoscaler_report", {}))


def _is_made_up(node_type: str) -> bool:
    return re.fullmatch(r"node_[0-9a-f]{56}", node_type) is not None
