"""run.json: what the last run did, and on what."""

from __future__ import annotations

import json
import platform
from collections.abc import Mapping

from dglmodels.files import write_atomically
from study.options import Options
from study.report.results import Results
from study.schedule.scheduler import Tally


def write_run_file(
    results: Results, tally: Tally, seconds: float, options: Options, hardware: Mapping[str, object], tracking: str
) -> None:
    manifest = results.manifest
    facts = {
        "name": manifest.name,
        "revision": manifest.revision,
        "cells": tally.cells,
        "computed": tally.computed,
        "reused": tally.reused,
        "failed": tally.failed,
        "seconds": round(seconds, 2),
        "tasks": tally.tasks,
        "command": manifest.command,
        "only": list(options.only),
        "precision": options.precision,
        "study": manifest.document,
        "versions": manifest.versions,
        "hardware": {"system": platform.platform(), **_devices(tally), **hardware},
        "tracking": tracking,
    }
    write_atomically(results.folder / "run.json", json.dumps(facts, indent=2, ensure_ascii=False) + "\n")


def _devices(tally: Tally) -> dict[str, object]:
    """As the workers reported them. `device` is the GPU if any task ran on one."""
    used = {device for counts in tally.devices.values() for device in counts}
    if not used:
        return {}
    return {"device": min(used - {"cpu"}, default="cpu"), "stage_devices": tally.devices}
