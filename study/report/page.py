"""report.html: one page that needs no other file."""

from __future__ import annotations

import base64
import struct
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import jinja2

from study.report.figures.canvas import Picture, style
from study.report.figures.curves import recorded_curves
from study.report.figures.designs import differences, heat_maps, sensitivity_curves
from study.report.figures.searches import importance_bars, search_figures
from study.report.findings import failures, findings, warnings
from study.report.results import Results
from study.report.tables import Table
from study.report.wording import counted
from study.spec.yaml_file import dump

_KINDS = (sensitivity_curves, heat_maps, search_figures, importance_bars, differences, recorded_curves)


def draw_all(results: Results) -> list[Picture]:
    with style():
        return [picture for kind in _KINDS for picture in kind(results)]


def render(results: Results, tables: Sequence[Table], pictures: Sequence[Picture]) -> str:
    manifest, sections = results.manifest, defaultdict(list)
    for picture in pictures:
        width = struct.unpack(">I", picture.png[16:20])[0] * 0.7
        sections[picture.section].append((picture, base64.b64encode(picture.png).decode(), round(width)))
    methods = ", ".join(dict.fromkeys(row.method for row in manifest.rows))
    datasets = ", ".join(dict.fromkeys(row.coordinates["dataset"] for row in manifest.rows))
    sizes = (
        counted(len(results.rows), "configuration"),
        counted(sum(len(row.cell_results) for row in results.rows), "cell"),
    )
    environment = jinja2.Environment(autoescape=True, trim_blocks=True)
    return environment.from_string((Path(__file__).parent / "page.html").read_text(encoding="utf-8")).render(
        manifest=manifest,
        overview=" · ".join(
            [f"{methods} on {datasets}", *sizes, f"revision {manifest.revision}", manifest.created[:10]]
        ),
        findings=findings(results),
        warnings=warnings(results),
        tables=tables,
        most_rows=500,
        sections=sections,
        failures=failures(results),
        document=dump(manifest.document),
        parameters=dump(manifest.rows[0].params) if manifest.rows else "",
        versions=", ".join(f"{name} {version}" for name, version in manifest.versions.items()),
    )
