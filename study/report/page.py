"""report.html: one page that needs no other file."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from study.report.commands import winner_commands
from study.report.failures import failures
from study.report.figures.canvas import Picture
from study.report.findings import findings, warnings
from study.report.html import fill
from study.report.results import Results
from study.report.search import search_name
from study.report.table import Table
from study.report.winners import winner_files
from study.report.wording import counted
from study.spec.yaml_file import dump

_FIRST_SECTIONS = ["Results", "Best configurations", "Comparisons", "Winner", "Sensitivity", "All configurations"]
_LAST_SECTIONS = ["Classes", "Training", "More tables"]


@dataclass(frozen=True)
class _Winner:
    search: str
    trial: int | None
    file_name: str
    file: str
    commands: str
    settings: str


@dataclass
class _Section:
    tables: list[Table] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    winners: list[_Winner] = field(default_factory=list)


def overview(results: Results) -> str:
    manifest = results.manifest
    methods = ", ".join(dict.fromkeys(row.method for row in manifest.rows))
    datasets = ", ".join(dict.fromkeys(row.coordinates["dataset"] for row in manifest.rows))
    cells = sum(len(row.cell_results) for row in results.rows)
    sizes = counted(len(results.rows), "configuration"), counted(cells, "cell")
    return " · ".join([f"{methods} on {datasets}", *sizes, f"revision {manifest.revision}", manifest.created[:10]])


def render(
    results: Results, tables: Sequence[Table], pictures: Sequence[Picture], files: Mapping[str, str | bytes]
) -> str:
    """`files` are those of the tables, to download."""
    manifest, sections = results.manifest, defaultdict[str, _Section](_Section)
    for table in tables:
        sections[table.section].tables.append(table)
    for picture in pictures:
        sections[picture.section].pictures.append(picture)
    for winner in _winners(results):
        sections["Winner"].winners.append(winner)
    order = [*_FIRST_SECTIONS, *(name for name in sections if name not in _FIRST_SECTIONS + _LAST_SECTIONS)]
    return fill(
        "report.html",
        title=manifest.name,
        manifest=manifest,
        overview=overview(results),
        findings=findings(results),
        warnings=warnings(results),
        sections={name: sections[name] for name in [*order, *_LAST_SECTIONS] if name in sections},
        files=files,
        lacks_a_font=any(picture.svg for picture in pictures),
        failures=failures(results),
        document=dump(manifest.document),
        parameters=dump(manifest.rows[0].params) if manifest.rows else "",
        versions=", ".join(f"{name} {version}" for name, version in manifest.versions.items()),
    )


def _winners(results: Results) -> Iterator[_Winner]:
    for row_id, (stem, text) in winner_files(results.manifest, results.folder).items():
        row, name = results.by_id[row_id], f"{stem}.yaml"
        commands = winner_commands(results, row, name)
        yield _Winner(search_name(results, row), row.trial, name, text, commands, dump(row.params))
